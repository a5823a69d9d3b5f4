"""Refreshed pages: fetching them, the log that holds them, and applying it to snapshots."""
