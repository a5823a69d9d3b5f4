"""The values that travel between processes, one module for each gRPC service."""
