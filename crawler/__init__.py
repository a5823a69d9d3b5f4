"""The crawler: frontier, scheduler, fetching and extraction. No gRPC."""
