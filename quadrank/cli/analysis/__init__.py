"""The commands that analyse links: `analyze`, `audit` and `compare`."""
