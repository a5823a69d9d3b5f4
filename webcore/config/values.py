"""Readers of general values. Each returns a value in its one form, or raises BadValueError."""

import difflib
import json
import re
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from webcore.errors import UsageError
from webcore.plaintext import printable

T = TypeVar("T")
Reader = Callable[[Any], T]

_LONGEST_QUOTE = 80
_LOGIN = re.compile(r"(?<![^\s/])[^\s/:]+:(?!//).*@")
_SECONDS_PER_UNIT = {"ms": 0.001, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
_DURATION = re.compile(r"(\d+(?:\.\d+)?) ?(ms|s|m|min|h|d)")
_SWITCH_WORDS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


class BadValueError(UsageError):
    """A value is wrong. The message gives cause and fix; whoever catches it knows the place."""

    item = ""  # the offending entry, if the value is a list


def without_passwords(message: str) -> str:
    return _LOGIN.sub("***@", message)


def shown(value: object) -> str:
    """`value` for a message: short, printable, and without the password of a URL."""
    if isinstance(value, dict):
        return "a table"
    if isinstance(value, list | tuple):
        return "a list"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    whole = printable(without_passwords(str(value)))
    short = whole if len(whole) <= _LONGEST_QUOTE else whole[:_LONGEST_QUOTE] + "..."
    return json.dumps(short, ensure_ascii=False) if isinstance(value, str) else short


def nearest(word: str, choices: Iterable[str]) -> str | None:
    """The choice that `word` most likely misspells."""
    return next(iter(difflib.get_close_matches(word.lower(), list(choices), 1, 0.7)), None)


def whole_number(lowest: int, highest: int) -> Reader[int]:
    def read(value: object) -> int:
        found = _as_number(value)
        if found is None or not lowest <= found <= highest or found != int(found):
            raise BadValueError(
                f"must be a whole number from {lowest:,} to {highest:,}, not {shown(value)}"
            )
        return int(found)

    return read


def number(lowest: float, highest: float, meaning: str = "a number") -> Reader[float]:
    def read(value: object) -> float:
        found = _as_number(value)
        if found is None or not lowest <= found <= highest:  # NaN is in no range
            raise BadValueError(
                f"must be {meaning} from {lowest:,} to {highest:,}, not {shown(value)}"
            )
        return float(found)

    return read


def seconds(lowest: float, highest: float) -> Reader[float]:
    """Reads a number of seconds, or a duration such as "500ms" or "2m"."""
    in_range = number(lowest, highest, "a number of seconds")

    def read(value: object) -> float:
        if isinstance(value, str) and (found := _DURATION.fullmatch(value.strip())):
            value = float(found[1]) * _SECONDS_PER_UNIT[found[2]]
        return in_range(value)

    return read


def switch(value: object) -> bool:
    found = _SWITCH_WORDS.get(str(value).strip().lower())
    if found is None:
        raise BadValueError(f"must be true or false, not {shown(value)}")
    return found


def text(value: object) -> str:
    """One line of text. The messages never repeat the value, which may be a secret."""
    if not isinstance(value, str):
        raise BadValueError('must be text in quotes, as in "..."')
    line = value.strip()
    if not line:
        raise BadValueError("is empty; fill it in or remove it")
    if printable(line) != line:
        raise BadValueError(
            "has a line break or control character; if it holds backslashes, "
            "put it in single quotes, as in 'certs\\new.pem'"
        )
    return line


def one_of(*choices: str) -> Reader[str]:
    def read(value: object) -> str:
        word = str(value).strip().lower()
        if word not in choices:
            raise BadValueError(f"must be {' or '.join(map(shown, choices))}, not {shown(value)}")
        return word

    return read


def list_of(read_item: Reader[T]) -> Reader[tuple[T, ...]]:
    """Reads a list, without repeats. A lone value is a list of one."""

    def read(value: object) -> tuple[T, ...]:
        if not isinstance(value, list | tuple):
            return (read_item(value),)
        items = []
        for position, item in enumerate(value, 1):
            try:
                items.append(read_item(item))
            except BadValueError as error:
                placed = BadValueError(f"entry {position} {error}")
                placed.item = item if isinstance(item, str) else ""
                raise placed from None
        return tuple(dict.fromkeys(items))

    return read


def accepted_by(check: Callable[[str], object]) -> Reader[str]:
    """Reads text for which `check` raises no UsageError."""

    def read(value: object) -> str:
        line = text(value)
        try:
            check(line)
        except UsageError as error:
            raise BadValueError(f"is wrong: {without_passwords(str(error))}") from None
        return line

    return read


def _as_number(value: object) -> float | None:
    if isinstance(value, str):
        try:
            return float(value)
        except ValueError:
            return None
    return value if isinstance(value, int | float) and not isinstance(value, bool) else None
