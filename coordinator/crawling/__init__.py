"""The coordinator's part of a crawl: roots, relaying, batons and verdicts."""
