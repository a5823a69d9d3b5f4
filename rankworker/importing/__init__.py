"""A shard's side of an import: batches in, the URL table of a finished crawl out."""
