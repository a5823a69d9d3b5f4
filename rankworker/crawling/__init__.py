"""A shard's part of a crawl: its session, its journal, and the URL table that it writes."""
