"""Which other sites' scripts may read an answer. The list can change while the server runs."""

from starlette.responses import Response

Headers = dict[bytes, bytes]

_PREFLIGHT = {
    "Access-Control-Allow-Methods": "GET, HEAD",
    "Access-Control-Allow-Headers": "*",
    "Access-Control-Max-Age": "7200",
}


def permission(asked: Headers, allowed: tuple[str, ...]) -> Headers:
    """What to add to the answer. Without these a browser withholds it from the script."""
    origin = b"*" if "*" in allowed else asked[b"origin"]
    if origin.decode("latin-1") not in allowed:
        return {}
    return {
        b"access-control-allow-origin": origin,
        b"access-control-expose-headers": b"Retry-After",
    }


def is_preflight(asked: Headers) -> bool:
    """Browsers ask first when a script sets a header, as many HTTP libraries do unbidden."""
    return b"origin" in asked and b"access-control-request-method" in asked


def preflight_answer() -> Response:
    return Response(status_code=204, headers=_PREFLIGHT)
