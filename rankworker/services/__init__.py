"""The gRPC handlers."""
