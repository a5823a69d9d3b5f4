"""The `quadrank` command. Commands import what they use when they run, to start quickly."""
