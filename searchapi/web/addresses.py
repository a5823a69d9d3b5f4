"""Where the visitor sees this server. Only what is used from other sites needs to know."""

import re

from starlette.requests import Request

from searchapi.web.problems import Refusal

_HOST = re.compile(r"(?:[\w.-]+|\[[0-9a-fA-F:.]+\])(?::\d{1,5})?", re.ASCII)
_PREFIX = re.compile(r"(?:/[\w.~%+-]+)*", re.ASCII)


def public_address(request: Request) -> str:
    """The search page's absolute URL, as told by the Host and X-Forwarded-* headers."""

    def header(name: str) -> str:
        """Each proxy of a chain adds a value; the first is the visitor's."""
        return request.headers.get(name, "").partition(",")[0].strip()

    scheme = "https" if header("x-forwarded-proto").lower() == "https" else "http"
    host = header("x-forwarded-host") or header("host")
    prefix = header("x-forwarded-prefix").rstrip("/")
    if not _HOST.fullmatch(host):
        raise Refusal(400, "the Host or X-Forwarded-Host header must hold a host name")
    if not _PREFIX.fullmatch(prefix):
        raise Refusal(400, "the X-Forwarded-Prefix header must hold a path, such as /search")
    return f"{scheme}://{host}{prefix}/"
