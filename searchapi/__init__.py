"""Search over HTTP: fan out, merge, show. Internal to Quadrank."""
