"""Graphs in files, as batches of names and links: edge lists, GML, GraphML and Parquet."""
