"""A shard's part of an import: turns batches of links or captures into a URL table."""
