"""Every analysis of a snapshot, as one offline page."""
