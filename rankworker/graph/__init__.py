"""A shard's part of the graph: resolving links, ranking, and the stored snapshot."""
