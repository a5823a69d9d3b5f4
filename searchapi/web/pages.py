"""The HTML pages. A failure is shown on the page, under the same status as in the API."""

import re
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Request, Response
from fastapi.exceptions import RequestValidationError

from searchapi.schema import SearchRequest, TopParameters
from searchapi.web import assets
from searchapi.web.backend import backend_of
from searchapi.web.errors import HTTPError
from searchapi.web.navigation import RESULTS_PER_PAGE, PageParameters
from searchapi.web.routing import Route, from_query
from searchapi.web.templating import templates

TOP_ON_PAGE = 250
_HOST = re.compile(r"(?:[\w.-]+|\[[0-9a-fA-F:.]+\])(?::\d{1,5})?", re.ASCII)
_PREFIX = re.compile(r"(?:/[\w.~%+-]+)*", re.ASCII)


class _PageRoute(Route):
    def error_response(self, request: Request, error: Exception) -> Response:
        if self.path.endswith(".xml") or not isinstance(error, HTTPError | RequestValidationError):
            return super().error_response(request, error)
        params = PageParameters(q=request.query_params.get("q", ""))
        return _error_page(request, HTTPError.of(error), params)


router = APIRouter(route_class=_PageRoute, include_in_schema=False)
PageQuery = Annotated[PageParameters, from_query(PageParameters)]


@router.get("/")
async def search_page(request: Request, params: PageQuery) -> Response:
    backend = backend_of(request)
    try:
        manifest = backend.manifest()
        if not params.q:
            return _render(request, "home.html", params=params, manifest=manifest)
        search = SearchRequest(
            query=params.q,
            order=params.order or backend.settings().page_order,
            limit=RESULTS_PER_PAGE,
            offset=(params.page - 1) * RESULTS_PER_PAGE,
            domains=params.domain,
        )
        answer = await backend.search(search)
    except HTTPError as error:
        return _error_page(request, error, params)  # keeps the visitor's filters
    return _render(request, "results.html", params=params, manifest=manifest, answer=answer)


@router.get("/ranking")
async def ranking_page(request: Request, params: PageQuery) -> Response:
    backend = backend_of(request)
    top = await backend.top(TopParameters(TOP_ON_PAGE, domain=params.domain))
    manifest = backend.manifest(f"#{top.snapshot}")
    return _render(request, "ranking.html", params=params, manifest=manifest, top=top)


@router.get("/embed")
async def embed_page(request: Request, params: PageQuery) -> Response:
    manifest = backend_of(request).manifest()
    if not {each.name for each in manifest.corpus.domains}.issuperset(params.domain):
        raise HTTPError(404, "there is no such domain; /stats lists them")
    address = _public_address(request)
    return _render(request, "embed.html", params=params, manifest=manifest, address=address)


@router.get("/docs")
async def reference_page(request: Request) -> Response:
    return _render(request, "reference.html", params=PageParameters(), api=request.app.openapi())


@router.get("/opensearch.xml")
async def opensearch(request: Request) -> Response:
    xml = _render(request, "opensearch.xml", address=_public_address(request)).body
    return Response(xml, media_type="application/opensearchdescription+xml")


def _render(request: Request, template: str, **values: object) -> Response:
    site = backend_of(request).settings()
    values.update(site=site, static=partial(assets.static_url, site), logo=assets.logo_url(site))
    return Response(templates.get_template(template).render(values), media_type="text/html")


def _error_page(request: Request, error: HTTPError, params: PageParameters) -> Response:
    html = _render(request, "error.html", params=params, problem=error.problem).body
    return Response(html, error.status, error.headers, "text/html")


def _public_address(request: Request) -> str:
    """The search page's absolute URL, as told by the Host and X-Forwarded-* headers."""

    def header(name: str) -> str:
        """Each proxy of a chain adds a value; the first is the visitor's."""
        return request.headers.get(name, "").partition(",")[0].strip()

    scheme = "https" if header("x-forwarded-proto").lower() == "https" else "http"
    host = header("x-forwarded-host") or header("host")
    prefix = header("x-forwarded-prefix").rstrip("/")
    if not _HOST.fullmatch(host):
        raise HTTPError(400, "the Host or X-Forwarded-Host header must hold a host name")
    if not _PREFIX.fullmatch(prefix):
        raise HTTPError(400, "the X-Forwarded-Prefix header must hold a path, such as /search")
    return f"{scheme}://{host}{prefix}/"
