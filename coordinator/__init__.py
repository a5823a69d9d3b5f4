"""Drives crawl, ranking and publication over gRPC. Internal to Quadrank."""
