"""Queries: how they are written, what they mean, and how they travel to the shards."""
