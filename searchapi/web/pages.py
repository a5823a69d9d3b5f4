"""The HTML pages. A failure is shown on the page, under the same status as in the API."""

import re
from typing import Annotated

from fastapi import APIRouter, Request, Response
from fastapi.exceptions import RequestValidationError
from msgspec.structs import replace

from searchapi.schema import SearchResponse, TopParameters
from searchapi.web import assets
from searchapi.web.backend import backend_of
from searchapi.web.errors import HTTPError
from searchapi.web.navigation import PageParameters, normalised, search_request, searched_domains
from searchapi.web.routing import Route, from_query
from searchapi.web.templating import templates
from webcore.catalog import DomainNames, Manifest

TOP_ON_PAGE = 250
_HOST = re.compile(r"(?:[\w.-]+|\[[0-9a-fA-F:.]+\])(?::\d{1,5})?", re.ASCII)
_PREFIX = re.compile(r"(?:/[\w.~%+-]+)*", re.ASCII)
_HEADINGS = {
    "not_ready": "There is nothing to search yet",
    "not_found": "There is no such site",
    "bad_request": "That cannot be looked up",
}


class _PageRoute(Route):
    def error_response(self, request: Request, error: Exception) -> Response:
        is_expected = isinstance(error, HTTPError | RequestValidationError)
        if self.path.endswith(".xml") or not (is_expected or _wants_html(request)):
            return super().error_response(request, error)
        params = PageParameters(q=request.query_params.get("q", ""))
        return _error_page(request, HTTPError.of(error), params)


router = APIRouter(route_class=_PageRoute, include_in_schema=False)
PageQuery = Annotated[PageParameters, from_query(PageParameters)]


@router.get("/")
async def search_page(request: Request, params: PageQuery) -> Response:
    backend = backend_of(request)
    try:
        published = backend.manifest(provisional=True)
        params = normalised(params, _names(published))
        if not params.q:
            return _render(request, "home.html", params=params, manifest=published)
        answer = await _answer(request, params)
        manifest = published if answer.provisional else backend.manifest(f"#{answer.snapshot}")
    except HTTPError as error:
        return _error_page(request, error, params)  # keeps the visitor's filters
    return _render(
        request,
        "results.html",
        params=params,
        manifest=manifest,
        answer=answer,
        published=published.number,
        searched=searched_domains(params, _names(manifest)),
    )


async def _answer(request: Request, params: PageParameters) -> SearchResponse:
    """From the snapshot that is being paged through, or the published one if that is gone."""
    backend = backend_of(request)
    search = search_request(params, backend.settings().page_order)
    try:
        answer = await backend.search(search)
    except HTTPError as error:
        if error.status != 404 or not search.snapshot:
            raise
        return await backend.search(replace(search, snapshot=None))
    if not search.snapshot:  # only the links between pages name one
        backend.log_search(request, search, answer)
    return answer


@router.get("/ranking")
async def ranking_page(request: Request, params: PageQuery) -> Response:
    backend = backend_of(request)
    top = await backend.top(TopParameters(TOP_ON_PAGE, domain=params.domain))
    manifest = backend.manifest(f"#{top.snapshot}")
    params = normalised(params, _names(manifest))
    missing = [name for name in top.missing if not params.domain or name in params.domain]
    return _render(
        request, "ranking.html", params=params, manifest=manifest, top=top, missing=missing
    )


@router.get("/embed")
async def embed_page(request: Request, params: PageQuery) -> Response:
    manifest = backend_of(request).manifest(provisional=True)
    params = normalised(params, names := _names(manifest))
    if not set(names.names).issuperset(params.domain):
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


def not_found(request: Request, for_programs: HTTPError) -> Response:
    """The answer to an address that no route has: a page for a browser, and JSON otherwise."""
    response = for_programs.response()
    if _wants_html(request):
        error = HTTPError(404, "the address may be mistyped. Search for the page above.")
        response = _error_page(request, error, PageParameters(), "There is no such page")
    response.headers.add_vary_header("Accept")
    return response


def _wants_html(request: Request) -> bool:
    return "text/html" in request.headers.get("accept", "")


def _names(manifest: Manifest) -> DomainNames:
    return DomainNames(domain.name for domain in manifest.corpus.domains)


def _render(request: Request, template: str, **values: object) -> Response:
    """Links are relative, so `root` leads up from a mistyped address such as /a/b."""
    site = backend_of(request).settings()
    root = "../" * (request.scope["raw_path"].count(b"/") - 1)
    logo = assets.logo_url(site)
    values.update(
        site=site,
        root=root,
        static=lambda name: root + assets.FILES.url(site, name),
        logo=logo and root + logo,
    )
    return Response(templates.get_template(template).render(values), media_type="text/html")


def _error_page(
    request: Request, error: HTTPError, params: PageParameters, heading: str = ""
) -> Response:
    heading = heading or _HEADINGS.get(error.problem.error, "Search is not available just now")
    page = _render(request, "error.html", params=params, problem=error.problem, heading=heading)
    return Response(page.body, error.status, error.headers, "text/html")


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
