"""Readers of addresses, origins and HTTP headers."""

import ipaddress
import re

from ada_url import URL

from webcore.config.values import BadValueError, shown, text

MAX_PORT = 65535

_ADDRESS = re.compile(r"(?:\[(?P<ipv6>[^\]]+)\]|[a-z0-9_][a-z0-9_.-]*):(?P<port>[0-9]{1,5})")
_HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")
# These frame a request or decide how its answer is read, so only the crawler sets them.
_RESERVED_HEADERS = frozenset(
    {
        "accept-encoding",
        "connection",
        "content-length",
        "if-modified-since",
        "if-none-match",
        "range",
        "transfer-encoding",
    }
)


def worker_address(value: object) -> str:
    found = _ADDRESS.fullmatch(str(value).strip().lower())
    if found and 0 < int(found["port"]) <= MAX_PORT and _is_ipv6(found["ipv6"] or "::"):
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
    if not isinstance(value, dict):
        raise BadValueError('must be a table, as in headers = { X-Token = "..." }')
    checked: dict[str, tuple[str, str]] = {}
    for name, content in value.items():
        if not _HEADER_NAME.fullmatch(name):
            raise BadValueError("has a name that HTTP forbids; use letters, digits and hyphens")
        if name.lower() in _RESERVED_HEADERS:
            raise BadValueError(f"has {name}, which the crawler sets itself; remove it")
        if name.lower() in checked:
            raise BadValueError(f"has {name} twice; remove one")
        try:
            checked[name.lower()] = (name, header_value(content))
        except BadValueError as error:
            raise BadValueError(f"entry {name} {error}") from None
    return tuple(checked.values())


def _bare_web_address(line: str) -> URL | None:
    try:
        url = URL(line)
    except ValueError:
        return None
    bare = url.pathname == "/" and not url.search and not url.hash
    return url if bare and url.protocol in ("http:", "https:") else None


def _is_ipv6(host: str) -> bool:
    try:
        ipaddress.IPv6Address(host)
    except ValueError:
        return False
    return True
