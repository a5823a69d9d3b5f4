"""Extraction of PDF, office and text files. No I/O; the libraries load when first needed."""
