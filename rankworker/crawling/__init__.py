"""A shard's part of a crawl: its journal, its session, and the table that it leaves."""
