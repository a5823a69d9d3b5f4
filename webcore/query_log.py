"""The query log's lines, and what is masked in them.

A line has three fields between tabs: the query, the number of results, and the URL that was
clicked. A search leaves the last empty, and a click the second. No line has a time, so that none
can be matched with a web server's log; a file holds one day, in UTC.
"""

import re
import unicodedata
from datetime import UTC, datetime, timedelta

from webcore.plaintext import printable

MAX_LOGGED_LENGTH = 200  # characters of a query
EMAIL, NUMBER = "[email]", "[number]"

_SPACED_AT = re.compile(r" ?(?:@|%40) ?(?=[^ .@]+\.\w)")
_DIGIT_GROUPS = re.compile(r"\+?\d+(?:[ ().,/_\N{HYPHEN}-\N{HORIZONTAL BAR}-]{1,3}\d+)*")
_YEARS = re.compile(r"(?:(?:19|20)\d\d\D+)+(?:19|20)?\d\d")
_LONG_RUN = re.compile(r"\d{6}")
_LONG_NUMBER = 7  # digits, in groups


def log_day(days_ago: int = 0) -> str:
    return (datetime.now(UTC) - timedelta(days_ago)).date().isoformat()


def logged(query: str) -> str:
    """In lower case, with single spaces, and with what may identify a person masked."""
    text = " ".join(printable(unicodedata.normalize("NFKC", query)).split())
    words = _SPACED_AT.sub("@", text).split()
    masked = (EMAIL if "@" in w[1:-1] else w if w == "OR" else w.lower() for w in words)
    return _DIGIT_GROUPS.sub(_masked_number, " ".join(masked))[:MAX_LOGGED_LENGTH].rstrip()


def _masked_number(found: re.Match[str]) -> str:
    text = found[0]
    is_long = _LONG_RUN.search(text) or sum(map(str.isdecimal, text)) >= _LONG_NUMBER
    return NUMBER if is_long and not _YEARS.fullmatch(text) else text


def search_line(query: str, results: int) -> bytes:
    return f"{logged(query)}\t{results}\t\n".encode()


def click_line(query: str, url: str) -> bytes:
    return f"{logged(query)}\t\t{printable(url)}\n".encode()
