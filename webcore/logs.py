"""Logs of the long-running commands: JSON lines, or plain ones on a terminal."""

import json
import logging
import sys
from datetime import UTC, datetime

from webcore.plaintext import printable


def timestamp(seconds: float | None = None) -> str:
    """Of now, or of so many seconds since the epoch."""
    moment = datetime.now(UTC) if seconds is None else datetime.fromtimestamp(seconds, UTC)
    return moment.strftime("%Y-%m-%dT%H:%M:%SZ")


class _Formatter(logging.Formatter):
    """Adds what a call passes as `extra={"fields": {...}}`."""

    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        fields = dict(getattr(record, "fields", {}))
        if record.exc_info:
            fields["traceback"] = self.formatException(record.exc_info)
        level, message = record.levelname.lower(), record.getMessage()
        if self._as_json:
            entry = {"time": timestamp(), "level": level, "logger": record.name, "message": message}
            return json.dumps(entry | fields, default=str)
        details = "".join(f" {name}={value}" for name, value in fields.items())
        return printable(f"{timestamp()} {level} {message}{details}")


def start_logging(level: int = logging.INFO) -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Formatter(as_json=not sys.stderr.isatty()))
    logging.basicConfig(level=level, handlers=[handler], force=True)


def start_server_log() -> None:
    start_logging(logging.WARNING if sys.stderr.isatty() else logging.INFO)
