"""The HTTP side of search: the JSON API, the pages and the metrics."""
