"""WARC and ARC files: reads their records, and makes of each what a live crawl would have."""
