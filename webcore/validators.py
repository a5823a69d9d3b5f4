"""Validators of config values.

Each takes a value as TOML or a command line gives it, and returns its normal form or raises
BadValueError. `webcore.settings` says which key has which validator.
"""

import json
import os
import re
from collections.abc import Callable
from contextlib import suppress
from datetime import date
from ipaddress import AddressValueError, IPv6Address
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import unquote

from ada_url import URL

from webcore.errors import UsageError
from webcore.plaintext import printable
from webcore.textfiles import read_text
from webcore.urls import typed_url

T = TypeVar("T")
Validator = Callable[[Any], T]

MAX_NAME_LENGTH = 200
MAX_DESCRIPTION_LENGTH = 500
MAX_PIN_QUERIES = 100
MAX_COUNT = 1_000_000_000
MIN_RATE = 0.001
MAX_RATE = 100_000
MAX_PORT = 65535
DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
LOGO_ENDINGS = (".png", ".svg", ".jpg", ".jpeg", ".gif", ".webp", ".ico")

_LONGEST_QUOTE = 80
_LOGIN_IN_TEXT = re.compile(r"(?<![^\s/])[^\s/:]+:(?!//).*@")
_SECONDS_PER_UNIT = {"ms": 0.001, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
_DURATION = re.compile(r"(\d+(?:\.\d+)?) ?(ms|s|m|min|h|d)")
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
# The second form lets a password hold / ? and #, unless it could be a port and a path.
_LOGIN_IN_URL = re.compile(
    r"""[\s<"']*(?:[a-z0-9]+://)?+"""
    r"(?P<login>[^/?#]*@|[^/?#:\[]+:(?!//|\d*[/?#]).*@)",
    re.IGNORECASE,
)
_ADDRESS = re.compile(r"(?:\[(?P<ipv6>[^\]]+)\]|[a-z0-9_][a-z0-9_.-]*):(?P<port>[0-9]{1,5})")
_HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")
# These frame a request or decide how its answer is read, so only the crawler sets them.
_RESERVED_HEADERS = re.compile(
    "accept-encoding|connection|content-length|if-modified-since|if-none-match|range"
    "|transfer-encoding"
)
_MODEL_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
_WINDOWS_DRIVE = re.compile(r"[A-Za-z]:/")
_CERTIFICATE = re.compile(
    r"-----BEGIN CERTIFICATE-----[A-Za-z0-9+/=\s]+-----END CERTIFICATE-----", re.ASCII
)


class BadValueError(UsageError):
    """A value is wrong. The message gives cause and fix; the caller adds the key and line."""

    item = ""  # the offending entry, if the value is a list


def without_passwords(message: str) -> str:
    return _LOGIN_IN_TEXT.sub("***@", message)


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


# Numbers, text and lists


def number(
    lowest: float, highest: float, meaning: str = "a number", kind: type[float] = float
) -> Validator[float]:
    """A number in a closed range, which may be written in quotes."""

    def validate(value: object) -> float:
        with suppress(ValueError):
            if lowest <= (found := float(str(value))) <= highest and found == kind(found):
                return kind(found)
        raise BadValueError(f"must be {meaning} from {lowest:,} to {highest:,}, not {shown(value)}")

    return validate


def whole_number(lowest: int, highest: int) -> Validator[float]:
    return number(lowest, highest, "a whole number", int)


def seconds(lowest: float, highest: float) -> Validator[float]:
    """A number of seconds, or a duration such as "500ms" or "2m"."""
    in_range = number(lowest, highest, "a number of seconds")

    def validate(value: object) -> float:
        if isinstance(value, str) and (found := _DURATION.fullmatch(value.strip())):
            value = float(found[1]) * _SECONDS_PER_UNIT[found[2]]
        return in_range(value)

    return validate


def boolean(value: object) -> bool:
    found = _BOOLEANS.get(str(value).strip().lower())
    if found is None:
        raise BadValueError(f"must be true or false, not {shown(value)}")
    return found


def verbatim(value: object) -> str:
    if not isinstance(value, str):
        raise BadValueError('must be text in quotes, as in "..."')
    return value


def text(value: object) -> str:
    """One line of text. The messages never repeat the value, which may be a secret."""
    line = verbatim(value).strip()
    if not line:
        raise BadValueError("is empty; fill it in or remove it")
    if printable(line) != line:
        raise BadValueError(
            "has a line break or control character; if it holds backslashes, "
            "put it in single quotes, as in 'certs\\new.pem'"
        )
    return line


def one_of(*choices: str) -> Validator[str]:
    def validate(value: object) -> str:
        word = str(value).strip().lower()
        if word not in choices:
            raise BadValueError(f"must be {' or '.join(map(shown, choices))}, not {shown(value)}")
        return word

    return validate


def list_of(validate_item: Validator[T]) -> Validator[tuple[T, ...]]:
    """A list, without repeats. A lone value is a list of one."""

    def validate(value: object) -> tuple[T, ...]:
        if not isinstance(value, list | tuple):
            return (validate_item(value),)
        items = []
        for position, item in enumerate(value, 1):
            try:
                items.append(validate_item(item))
            except BadValueError as error:
                placed = BadValueError(f"entry {position} {error}")
                placed.item = item if isinstance(item, str) else ""
                raise placed from None
        return tuple(dict.fromkeys(items))

    return validate


def accepted_by(parse: Callable[[str], object]) -> Validator[str]:
    """Text for which `parse` raises no UsageError."""

    def validate(value: object) -> str:
        line = text(value)
        try:
            parse(line)
        except UsageError as error:
            raise BadValueError(f"is wrong: {without_passwords(str(error))}") from None
        return line

    return validate


# Sites and crawling


def split_login(typed: str) -> tuple[str, tuple[str, str] | None]:
    """The canonical root of `typed`, and the user and password in it."""
    login = None
    if found := _LOGIN_IN_URL.match(typed):
        user, colon, password = found["login"][:-1].partition(":")
        if "://" not in found[0] and (not colon or user.lower() == "mailto"):
            raise UsageError(
                f"{printable(without_passwords(typed))} is an e-mail address; give a site's URL"
            )
        login = (unquote(user), unquote(password))
        typed = typed[: found.start("login")] + typed[found.end("login") :]
    try:
        return typed_url(typed), login
    except UsageError as error:
        raise UsageError(without_passwords(str(error))) from None


def display_name(value: object, most: int = MAX_NAME_LENGTH) -> str:
    name = " ".join(text(value).split())
    if len(name) > most:
        raise BadValueError(f"is longer than {most} characters; shorten it")
    return name


root_url = accepted_by(split_login)


def root_urls(value: object) -> tuple[str, ...]:
    if isinstance(value, list) and any(isinstance(entry, dict) for entry in value):
        raise BadValueError("is a list of URLs; for a table, write [[domain]]")
    return list_of(root_url)(value)


def url_pattern(value: object) -> str:
    """A URL pattern. One that could never match, such as a regular expression, is refused."""
    pattern = text(value)
    host = pattern.partition("/")[0]
    if "\\" in pattern or not re.fullmatch(r"|localhost|\[.*|\*.*|\w[\w-]*[.:*].*", host):
        raise BadValueError(
            'must start with /, * or a host, as in "/calendar/" or "*?print=", and is no '
            f"regular expression; {shown(value)} would match nothing"
        )
    return pattern


def request_rate(value: object) -> float:
    rate = number(0, MAX_RATE, "requests a second (0 for no cap),")(value)
    if 0 < rate < MIN_RATE:
        raise BadValueError(f"must be at least {MIN_RATE}, or 0 for no cap, not {shown(value)}")
    return rate


def page_limit(value: object) -> int | None:
    return None if value is False else int(whole_number(0, MAX_COUNT)(value)) or None


def username(value: object) -> str:
    name = text(value)
    if ":" in name:
        raise BadValueError("cannot hold a colon; give the password in password or password_env")
    return name


def variable_name(value: object) -> str:
    """The name in NAME, $NAME, ${NAME} or %NAME%."""
    return text(value).lstrip("$").strip("{}%")


# Addresses and HTTP headers


def worker_address(value: object) -> str:
    found = _ADDRESS.fullmatch(str(value).strip().lower())
    with suppress(AddressValueError):
        if found and 0 < int(found["port"]) <= MAX_PORT and IPv6Address(found["ipv6"] or "::"):
            return f"{found[0].rpartition(':')[0]}:{int(found['port'])}"
    raise BadValueError(f'must be HOST:PORT, as in "worker1:7070", not {shown(value)}')


def origin(value: object) -> str:
    """An origin as browsers send it, or `*`."""
    line = text(value)
    if line == "*":
        return line
    url = _bare_web_address(line)
    if url is None or url.username or "*" in url.host:
        raise BadValueError(
            f'must be a scheme and a host, as in "https://www.example.edu", not {shown(value)}'
        )
    return url.origin


def proxy(value: object) -> str:
    """A proxy's URL, or nothing for `false`. It may hold a password, so it is never shown."""
    if value is False or value == "":
        return ""
    line = text(value)
    url = _bare_web_address(line if "://" in line else f"http://{line}")
    if url is None:
        raise BadValueError(
            'must be an http or https proxy, as in "http://proxy.example.edu:3128"; '
            "percent-encode any / ? or # in its password"
        )
    return url.href.removesuffix("/")


def header_value(value: object) -> str:
    line = text(str(value) if type(value) is int else value)
    if not line.isascii():
        raise BadValueError("has a character that HTTP headers cannot carry; use ASCII only")
    return line


def headers(value: object) -> tuple[tuple[str, str], ...]:
    """Extra request headers. Their values are secrets, and so may be a malformed name."""
    if not isinstance(value, dict | tuple):  # Settings holds them as a tuple of pairs
        raise BadValueError('must be a table, as in headers = { X-Token = "..." }')
    checked: dict[str, tuple[str, str]] = {}
    for name, content in dict(value).items():
        if not _HEADER_NAME.fullmatch(name):
            raise BadValueError("has a name that HTTP forbids; use letters, digits and hyphens")
        if _RESERVED_HEADERS.fullmatch(name.lower()):
            raise BadValueError(f"has {name}, which the crawler sets itself; remove it")
        if name.lower() in checked:
            raise BadValueError(f"has {name} twice; remove one")
        try:
            checked[name.lower()] = (name, header_value(content))
        except BadValueError as error:
            raise BadValueError(f"entry {name} {error}") from None
    return tuple(checked.values())


def _bare_web_address(line: str) -> URL | None:
    """`line` as an http or https URL, if it is one and has no path, query or fragment."""
    with suppress(ValueError):
        url = URL(line)
        if url.protocol in ("http:", "https:") and url.pathname + url.search + url.hash == "/":
            return url
    return None


# Searching


def hex_colour(value: object) -> str:
    digits = value.strip().removeprefix("#").lower() if isinstance(value, str) else ""
    if not re.fullmatch(r"([0-9a-f]{3}){1,2}", digits):
        raise BadValueError(f'must be a hex colour, as in "#1e4d2b", not {shown(value)}')
    return "#" + (digits if len(digits) == 6 else "".join(digit * 2 for digit in digits))


def _synonym_group(value: object) -> tuple[str, ...]:
    group = list_of(text)(value.split(",") if isinstance(value, str) else value)
    if len(group) < 2:
        raise BadValueError('must have two words or more, as in [["lab", "laboratory"]]')
    return group


def synonym_groups(value: object) -> tuple[tuple[str, ...], ...]:
    """A list of word groups, a single group, or a table from a word to its synonyms."""
    if isinstance(value, dict):
        value = [
            [word, *same] if isinstance(same, list) else [word, same]
            for word, same in value.items()
        ]
    elif isinstance(value, list) and all(isinstance(w, str) and "," not in w for w in value):
        value = [value] if value else []
    return list_of(_synonym_group)(value)


def pin_queries(value: object) -> tuple[str, ...]:
    queries = list_of(display_name)(value)
    if not 0 < len(queries) <= MAX_PIN_QUERIES:
        raise BadValueError(f"must have 1 to {MAX_PIN_QUERIES} entries, not {len(queries):,}")
    for query in queries:
        if not any(map(str.isalnum, query)):
            raise BadValueError(f"has {shown(query)}, which holds no word")
    return queries


def page_url(value: object) -> str:
    """A page's canonical URL, which keeps a fragment and loses any login."""
    line = root_url(value)
    url, fragment = split_login(line)[0], line.partition("#")[2]
    return URL(f"{url}#{fragment}").href if fragment else url


def description(value: object) -> str:
    return display_name(" ".join(verbatim(value).split()), MAX_DESCRIPTION_LENGTH)


def day(value: object) -> date:
    with suppress(ValueError):
        return date.fromisoformat(re.split("[T ]", str(value).strip())[0])
    raise BadValueError(f"must be a day, as in 2030-09-30, not {shown(value)}")


# Files. Relative paths start from `folder`. One that cannot be read raises UsageError.


def file_path(folder: Path, value: object) -> str:
    """The absolute path that `value` means. The file need not exist."""
    line = text(value).replace("\\", "/")
    if os.name != "nt" and _WINDOWS_DRIVE.match(line):
        raise BadValueError(
            "is on a Windows drive, which this system lacks; "
            "put the file beside the config and give just its name"
        )
    if "://" in line:
        raise BadValueError("must be a file, not a URL; save it beside the config")
    if line.startswith("-----BEGIN"):
        raise BadValueError("must be the name of a file, not its content")
    try:
        return os.path.normpath(folder / Path(line).expanduser())
    except RuntimeError:
        raise BadValueError("starts with an unknown home folder; give the full path") from None


def certificates(folder: Path, value: object) -> str:
    """The certificates of a PEM file. A private key in the same file is dropped."""
    if value is False or value == "":
        return ""
    path = file_path(folder, value)
    advice = "convert it with: openssl x509 -inform der -in FILE -out ca.pem"
    if Path(path).suffix.lower() == ".der":
        raise BadValueError(f"must be a PEM file; {advice}")
    found = _CERTIFICATE.findall(read_text(Path(path)))
    if not found:
        raise BadValueError(f"names {path}, which holds no PEM certificate; {advice}")
    return "\n".join(found) + "\n"


def logo(folder: Path, value: object) -> str:
    path = file_path(folder, value)
    if not path.lower().endswith(LOGO_ENDINGS):
        raise BadValueError(f"must be an image ({', '.join(LOGO_ENDINGS)}), not {shown(value)}")
    if not os.access(path, os.R_OK):
        raise BadValueError(f"names {path}, which is missing or unreadable; check the path")
    return path


def embedding_model(folder: Path, value: object) -> str:
    """A Hugging Face id, the absolute path of a folder, or "" for none.

    A folder need not exist, since only workers and search servers read it.
    """
    if (is_on := _BOOLEANS.get(str(value).strip().lower())) is not None:
        return DEFAULT_MODEL if is_on else ""
    if not isinstance(value, str):
        raise BadValueError(f"must be true, false, a model's name or a folder, not {shown(value)}")
    name = text(value).removeprefix("https://huggingface.co/")
    path = file_path(folder, name)
    return name if _MODEL_ID.fullmatch(name) and not Path(path).is_dir() else path


def stop_words(folder: Path, value: object) -> tuple[str, ...] | None:
    """The words of a list or file, or None for the SMART list."""
    if isinstance(value, list):
        return _words(" ".join(list_of(text)(value)))
    choice = str(value).strip().lower()
    if choice in ("smart", "true"):
        return None
    if choice in ("none", "false", "off"):
        return ()
    if not isinstance(value, str) or not os.access(path := file_path(folder, value), os.F_OK):
        raise BadValueError(
            f'must be "smart", "none", a list of words or a file that exists, not {shown(value)}'
        )
    return _words(re.sub(r"(?m)(^|\s)#.*", "", read_text(Path(path))))


def _words(content: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(re.findall(r'[^\s,;"]+', content)))
