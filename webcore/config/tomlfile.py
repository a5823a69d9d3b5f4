"""TOML files whose errors name a line and say what to do.

No message quotes the line itself, which may hold a secret.
"""

import re
import tomllib
from bisect import bisect_left
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any

from webcore.errors import UsageError
from webcore.plaintext import printable
from webcore.textfiles import read_text

KeyPath = tuple[str | int, ...]  # as in ("domain", 2, "root")

# Text copied from a web page or a mail has no-break spaces, which TOML allows only in strings.
_STRING_OR_NO_BREAK_SPACE = re.compile(
    r"""(#.*|"{3}[\s\S]*?"{3}|'{3}[\s\S]*?'{3}|"(?:[^"\\\n]|\\.)*+"?|'[^'\n]*'?)"""
    r"|[\xa0\u202f\u3000]"
)
_CLOSING_LINE = re.compile(r"""(\]|\}|"{3}|'{3})\s*(#|$)""")
_POSITION = re.compile(r" \(at (?:line (\d+), column (\d+)|end of document)\)$")
_KEY = re.compile(r"\s*([A-Za-z_][\w-]*)\s*=")
_OPEN_QUOTE = re.compile(r"""(?:[^"'#]|"[^"]*"|'[^']*')*+'[^']*$""")
_CURLY_QUOTES = "“”„‘’«»"

# A pattern for tomllib's error, one for the line, and the advice. The first match is used.
_ADVICE = (
    (
        "Unescaped|hex value|Unicode scalar",
        r"\\",
        "a backslash in double quotes starts an escape; use single quotes, as in 'certs\\ca.pem'",
    ),
    (
        "twice|overwrite",
        r"^\s*\[\s*domain\s*\]",
        "each domain starts with [[domain]], in double brackets",
    ),
    ("twice|overwrite|mutate", r"^\s*\[", "this table is there already; merge the two"),
    (
        "overwrite",
        r"^\s*root\b",
        "this key is set twice; start each domain with a line [[domain]]",
    ),
    ("overwrite", "", "this key is set twice; remove one"),
    ("statement", "^```", "this line is Markdown, not TOML; remove it"),
    ("statement", r"^\s*(//|;)", "comments start with #"),
    ("statement|'='", r"^\s*(https?://|www\.)", 'write sites = ["URL", ...], or use --sites FILE'),
    ("statement|'='", r"^\s*(\{|-|[\w-]+\s*:)", "this is not TOML; write key = value"),
    ("Invalid value", r"=\s*#[0-9A-Fa-f]{3,6}\s*$", 'a colour needs quotes, as in "#1e4d2b"'),
    ("Invalid value", r"=\s*(#.*)?$", "the value is missing; fill it in or remove the line"),
    ("Invalid value", r"(?i)=\s*(true|false|yes|no|on|off)\s*(#|$)", "write true or false"),
    (
        "Invalid value|newline",
        r"=\s*(\d+(,\d+)+|\.\d+)\s*(#|$)",
        "write numbers as in 0.85 or 10000, with no comma",
    ),
    ("Invalid value|newline", r"""=\s*[^\s"'\[{]""", 'text needs quotes, as in key = "text"'),
    ("newline", r"""["']\s*,\s*["']""", 'a list needs brackets, as in ["a", "b"]'),
    (
        "Unclosed array|Invalid value",
        "",
        'a list has quotes, commas and a closing bracket, as in ["a", "b"]; check up to this line',
    ),
    (r"character '\\n'|Unterminated|Expected \"'", "", "a closing quote is missing"),
)


@dataclass(frozen=True)
class TomlFile:
    name: str  # as messages show it
    folder: Path
    text: str
    content: dict[str, Any]

    def error(self, key: KeyPath, message: str, item: str = "") -> UsageError:
        """An error at `key`, or at the entry `item` of its list."""
        place = f"{self.name}, line {self._line_of(key, item)}" if key else self.name
        return UsageError(printable(f"{place}: {message}"))

    def _line_of(self, key: KeyPath, item: str) -> int:
        """tomllib keeps no positions, so this bisects for the shortest prefix that has `key`."""
        lines = self.text.split("\n")
        line = bisect_left(range(len(lines)), True, key=lambda n: _has(_prefix(lines, n)[0], key))
        statement = enumerate(lines[line - 1 : _prefix(lines, line)[1]], line)
        return next((number for number, each in statement if f'"{item}"' in each), line)


def read_toml(path: Path) -> TomlFile:
    text = _STRING_OR_NO_BREAK_SPACE.sub(lambda found: found[1] or " ", read_text(path))
    name = printable(str(path))
    try:
        return TomlFile(name, path.absolute().parent, text, tomllib.loads(text))
    except tomllib.TOMLDecodeError as error:
        line, advice = _explain_syntax_error(text, str(error))
        raise UsageError(printable(f"{name}, line {line}: {advice}")) from None
    except (RecursionError, ValueError):
        raise UsageError(
            f"{name} has a value that is too long or too deeply nested; is it the right file?"
        ) from None


def _prefix(lines: list[str], count: int) -> tuple[dict[str, Any], int]:
    """The content of the statements that start in the first `count` lines, and their last line."""
    for end in range(count, len(lines)):
        if end == count or _CLOSING_LINE.search(lines[end - 1]):
            with suppress(tomllib.TOMLDecodeError):
                return tomllib.loads("\n".join(lines[:end])), end
    return tomllib.loads("\n".join(lines)), len(lines)


def _has(content: Any, key: KeyPath) -> bool:
    try:
        return reduce(getitem, key, content) is not None
    except LookupError:
        return False


def _explain_syntax_error(text: str, error: str) -> tuple[int, str]:
    """The line number and the advice for the parser's `error` about `text`."""
    lines = text.rstrip("\n").split("\n")
    place = _POSITION.search(error)
    number = min(int(place[1]), len(lines)) if place and place[1] else len(lines)
    if error.startswith('Expected "\'"'):  # the parser looked for it up to the file's end
        number = next((n for n, line in enumerate(lines, 1) if _OPEN_QUOTE.match(line)), number)
    line = lines[number - 1]
    column = int(place[2]) if place and place[2] else len(line)
    advice = _advice(_POSITION.sub("", error), line, line[column - 1 : column])
    key = _KEY.match(line)
    return number, f"{key[1]}: {advice}" if key else advice


def _advice(error: str, line: str, character: str) -> str:
    if character and not character.isprintable() and character != "\t":
        return f"there is an invisible character (U+{ord(character):04X}); type the line again"
    if any(quote in line for quote in _CURLY_QUOTES) and line.count('"') < 2:
        return 'curly quotes are not TOML; use straight ones (") and a plain-text editor'
    for error_pattern, line_pattern, advice in _ADVICE:
        if re.search(error_pattern, error) and re.search(line_pattern, line):
            return advice
    return f"this is not valid TOML ({error}); write key = value or [table]"
