"""A URL in, an outcome out. Internal to Quadrank."""
