"""What several packages need: URLs, terms, config, files and gRPC. Internal to Quadrank."""
