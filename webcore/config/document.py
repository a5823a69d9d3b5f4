"""A parsed TOML file that can say on which line a key stands."""

import re
import tomllib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from webcore.config.syntax_errors import explain_syntax_error
from webcore.errors import UsageError
from webcore.plaintext import printable
from webcore.textfiles import read_text

KeyPath = tuple[str | int, ...]  # as in ("domain", 2, "root")

# Text copied from a web page or a mail has no-break spaces, which TOML allows only in strings.
_STRING_OR_HARD_SPACE = re.compile(
    r"""(#.*|"{3}[\s\S]*?"{3}|'{3}[\s\S]*?'{3}|"(?:[^"\\\n]|\\.)*+"?|'[^'\n]*'?)"""
    r"|[\xa0\u202f\u3000]"
)
_CLOSING_LINE = re.compile(r"""(\]|\}|"{3}|'{3})\s*(#|$)""")


@dataclass(frozen=True)
class Document:
    name: str
    text: str
    content: dict[str, Any]

    def error(self, key: KeyPath, message: str, item: str = "") -> UsageError:
        """An error at `key`, or at the entry `item` of its list."""
        line = self._line_of(key, item)
        place = f"{self.name}, line {line}" if line else self.name
        return UsageError(printable(f"{place}: {message}"))

    def _line_of(self, key: KeyPath, item: str) -> int | None:
        """The line of the first statement that shares the most with `key`."""
        best, most_shared = None, 0
        for path, first_line, lines in _statements(self.text):
            shared = min(len(path), len(key))
            if shared > most_shared and path[:shared] == key[:shared]:
                offset = next((n for n, line in enumerate(lines) if f'"{item}"' in line), 0)
                best, most_shared = first_line + offset, shared
        return best


def read_document(path: Path) -> Document:
    text = _STRING_OR_HARD_SPACE.sub(lambda found: found[1] or " ", read_text(path))
    name = printable(str(path))
    try:
        return Document(name, text, tomllib.loads(text))
    except tomllib.TOMLDecodeError as error:
        line, advice = explain_syntax_error(text, str(error))
        raise UsageError(printable(f"{name}, line {line}: {advice}")) from None
    except (RecursionError, ValueError):
        raise UsageError(
            f"{name} has a value that is too long or too deeply nested; is it the right file?"
        ) from None


def _statements(text: str) -> Iterator[tuple[KeyPath, int, list[str]]]:
    """Each heading and assignment of a valid document: its key, first line number and lines."""
    table: KeyPath = ()
    repeats: Counter[str | int] = Counter()
    lines: list[str] = []
    for number, line in enumerate(text.split("\n"), 1):
        lines.append(line)
        if len(lines) > 1 and not _CLOSING_LINE.search(line):
            continue
        try:
            path = _path_in(tomllib.loads("\n".join(lines)))
        except tomllib.TOMLDecodeError:
            continue
        start = lines[0].lstrip()
        if start.startswith("["):
            if start.startswith("[[") and len(path) == 1:
                repeats[path[0]] += 1
            table = (path[0], repeats[path[0]] - 1, *path[1:]) if repeats[path[0]] else path
            yield table, number, lines
        elif path:
            yield (*table, *path), number - len(lines) + 1, lines
        lines = []


def _path_in(statement: object) -> KeyPath:
    if not isinstance(statement, dict) or len(statement) != 1:
        return ()
    ((key, value),) = statement.items()
    return (key, *_path_in(value))
