"""Quadrank: crawl many websites, rank their pages with one PageRank, and search them."""
