"""The web team's console: its own FastAPI application, port and process."""
