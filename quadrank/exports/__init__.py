"""A snapshot as tables, and the file formats that they are written in."""
