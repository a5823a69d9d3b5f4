"""Dates and language tags as pages, headers and documents write them, in the form of `Text`.

A value that is ambiguous or implausible gives "": no date is better than a wrong one.
"""

import re
from datetime import UTC, date, datetime, timedelta
from email.utils import parsedate_to_datetime
from functools import lru_cache
from urllib.parse import urlsplit

from crawler.extraction.headers import Headers

_EARLIEST = date(1990, 1, 1)  # earlier ones are defaults, such as 1970-01-01 and 1601-01-01
_MAX_LENGTH = 100
_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    spelling: number
    for number, name in enumerate(_MONTHS.split(), 1)
    for spelling in (name, name[:3])
} | {"sept": 9}
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_DAY, _MONTH, _YEAR = r"(?P<day>\d\d?)", r"(?P<month>[a-z]{3,9})\.?", r"(?P<year>\d{4})(?!\d)"
_FORMS = [
    re.compile(form, re.ASCII)
    for form in (
        rf"{_YEAR}[-/.](?P<month>\d\d?)[-/.]{_DAY}(?!\d)",
        r"(?:d:)?(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)(?:\d{4}|\d{6})?(?!\d)",
        rf"{_WEEKDAY}{_DAY}(?:st|nd|rd|th)?[ -]{_MONTH},?[ -]{_YEAR}",
        rf"{_WEEKDAY}{_MONTH} {_DAY}(?:st|nd|rd|th)?,? (?:[\d:]{{8}} )?{_YEAR}",
    )
]
_LANGUAGE_TAG = re.compile(r"([a-z]{2,3})(?:[-_][a-z0-9]{1,8})*", re.ASCII)
_NO_LANGUAGE = frozenset({"und", "mul", "mis", "zxx", "xx"})
# Withdrawn codes, and the ISO 639-2 codes of common languages, which Dublin Core uses.
_ALIASES = (
    "iw:he in:id ji:yi ara:ar chi:zh zho:zh dut:nl nld:nl eng:en fre:fr fra:fr ger:de deu:de "
    "ita:it jpn:ja kor:ko pol:pl por:pt rus:ru spa:es swe:sv tur:tr"
)
_PREFERRED = dict(pair.split(":") for pair in _ALIASES.split())
# nginx and Apache make a file's ETag of its size and time of change.
_FILE_ETAG = re.compile(r'"([0-9a-f]+)-(?:([0-9a-f]+)-)??([0-9a-f]+)(?:-gzip|-br)?"')
_FILE_ENDING = re.compile(r"\.(?:x?html?|pdf|docx?|pptx?|xlsx?|od[tps]|rtf|txt)$", re.IGNORECASE)
_APPLICATION_HEADERS = ("Set-Cookie", "X-Powered-By", "X-Generator", "X-Drupal-Cache")
_CACHE_LIFETIME = timedelta(days=1)  # a younger Last-Modified may be when a cache was filled


def parse_date(written: str, today: date | None = None) -> str:
    """The day that `written` starts with as YYYY-MM-DD, in the writer's own time zone, or "".

    It reads ISO 8601, PDF's `D:20240305...`, HTTP dates and English month names, but not
    `03/05/2024`. A day before 1990, or after tomorrow, is no date of publication.
    """
    day = _day(written[:_MAX_LENGTH])
    tomorrow = (today or datetime.now(UTC).date()) + timedelta(days=1)
    return day.isoformat() if day and _EARLIEST <= day <= tomorrow else ""


@lru_cache
def _day(written: str) -> date | None:
    text = " ".join(written.lower().split())
    found = next(filter(None, (form.match(text) for form in _FORMS)), None)
    if found is None:
        return None
    month = int(found["month"]) if found["month"].isdigit() else _MONTH_NUMBERS.get(found["month"])
    try:
        return date(int(found["year"]), month or 0, int(found["day"]))
    except ValueError:
        return None


@lru_cache(16)
def http_time(written: str) -> datetime | None:
    try:
        moment = parsedate_to_datetime(written)
    except (ValueError, OverflowError):
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def file_date(url: str, headers: Headers) -> str:
    """The day of `Last-Modified` if the response is credibly a static file, or else ""."""
    written = headers.get("Last-Modified")
    if not written or (changed := http_time(written)) is None:
        return ""
    if etag := _FILE_ETAG.search(headers.get("ETag", "")[:_MAX_LENGTH]):
        times = (int(etag[1], 16), int(etag[3], 16) // 1_000_000)
        if int(changed.timestamp()) in times:
            return parse_date(written)
    parts = urlsplit(url)
    looks_static = _FILE_ENDING.search(parts.path) and not parts.query
    if not looks_static or any(name in headers for name in _APPLICATION_HEADERS):
        return ""
    now = http_time(headers.get("Date", "")) or datetime.now(UTC)
    return parse_date(written) if now - changed > _CACHE_LIFETIME else ""


def parse_language(tag: str) -> str:
    """The primary subtag of one language tag: `en` for `en-US` or `en_GB`. A list gives ""."""
    found = _LANGUAGE_TAG.fullmatch(tag[:_MAX_LENGTH].strip().lower())
    if found is None or found[1] in _NO_LANGUAGE:
        return ""
    return _PREFERRED.get(found[1], found[1])
