"""WARC and ARC files: from bytes to records, and from records to what a crawl would have kept."""
