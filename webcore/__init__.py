"""The vocabulary that every other package shares. Internal to Quadrank."""
