"""The site audit: what the owner of each domain should fix."""
