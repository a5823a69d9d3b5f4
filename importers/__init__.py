"""Readers of web archives and graph files. Internal to Quadrank."""
