"""The process that crawls, ranks and searches its shards. Internal to Quadrank."""
