"""The coordinator's part of building a snapshot: links between shards, and rounds."""
