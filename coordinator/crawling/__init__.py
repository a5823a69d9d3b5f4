"""The coordinator's part of a crawl: resolves roots, relays between shards, accepts results."""
