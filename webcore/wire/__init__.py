"""gRPC: channels, errors and message conversion."""
