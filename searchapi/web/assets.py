"""Styles, scripts and images. Their URLs carry a version, so browsers may keep them for good."""

import zlib
from functools import cache
from pathlib import Path
from typing import NamedTuple

from fastapi import APIRouter, Request, Response

from searchapi.web.backend import backend_of
from searchapi.web.errors import HTTPError
from searchapi.web.routing import Route
from searchapi.web.theme import accents
from webcore.settings import SearchSettings

router = APIRouter(route_class=Route, include_in_schema=False)

_MEDIA_TYPES = {
    ".css": "text/css",
    ".gif": "image/gif",
    ".ico": "image/x-icon",
    ".jpeg": "image/jpeg",
    ".jpg": "image/jpeg",
    ".js": "text/javascript",
    ".png": "image/png",
    ".svg": "image/svg+xml",
    ".webp": "image/webp",
}
# An SVG logo may style itself, but runs no script even when it is opened directly.
_LOGO_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; sandbox"


class Asset(NamedTuple):
    content: bytes
    version: str


class StaticFiles:
    """The files of some folders, with the site's colour filled in."""

    def __init__(self, *folders: Path) -> None:
        self._paths = {path.name: path for folder in folders for path in folder.iterdir()}

    def url(self, settings: SearchSettings, name: str) -> str:
        return f"static/{name}?v={_asset(self._paths[name], settings.colour).version}"

    def response(self, request: Request, settings: SearchSettings, name: str) -> Response:
        if name not in self._paths:
            raise HTTPError(404, "there is no such file")
        return _response(request, name, _asset(self._paths[name], settings.colour))


FOLDER = Path(__file__).with_name("static")
FILES = StaticFiles(FOLDER)


@cache
def _asset(path: Path, colour: str) -> Asset:
    light, dark = accents(colour)
    content = path.read_bytes().replace(b"LIGHT_ACCENT", light.encode())
    content = content.replace(b"DARK_ACCENT", dark.encode())
    return Asset(content, f"{zlib.crc32(content):08x}")


def logo_url(settings: SearchSettings) -> str | None:
    """None if no logo is set or its file has gone, so that pages show no broken image."""
    version = _logo_version(settings)
    return version and f"logo?v={version}"


def _logo_version(settings: SearchSettings) -> str | None:
    try:
        stat = Path(settings.logo).stat() if settings.logo else None
    except OSError:
        return None
    return stat and f"{zlib.crc32(repr((settings.logo, stat.st_mtime_ns)).encode()):08x}"


def _response(request: Request, name: str, asset: Asset) -> Response:
    response = Response(asset.content, media_type=_MEDIA_TYPES.get(Path(name).suffix.lower()))
    if request.query_params.get("v") == asset.version:
        response.headers["Cache-Control"] = "max-age=31536000, immutable"
    return response


def logo_response(request: Request, settings: SearchSettings) -> Response:
    try:
        asset = Asset(Path(settings.logo).read_bytes(), _logo_version(settings) or "")
    except OSError:
        raise HTTPError(404, "there is no logo; name an image file in the config") from None
    response = _response(request, settings.logo, asset)
    response.headers["Content-Security-Policy"] = _LOGO_POLICY
    return response


@router.get("/static/{name}")
async def static(request: Request, name: str) -> Response:
    return FILES.response(request, backend_of(request).settings(), name)


@router.get("/widget.js")
async def widget(request: Request) -> Response:
    """Other sites name it without a version, so it is kept only for an hour."""
    response = FILES.response(request, backend_of(request).settings(), "widget.js")
    response.headers["Cache-Control"] = "max-age=3600"
    return response


@router.get("/logo")
async def logo(request: Request) -> Response:
    return logo_response(request, backend_of(request).settings())
