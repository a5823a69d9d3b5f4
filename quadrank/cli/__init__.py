"""The `quadrank` command. Each command parses its options, calls a job, and shows the result."""
