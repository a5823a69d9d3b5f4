"""The routes for people. A failure is shown on the page, under the same status as in the API."""

from fastapi import APIRouter, Request, Response

from searchapi.schema import SearchRequest
from searchapi.web import reference
from searchapi.web.addresses import public_address
from searchapi.web.parameters import RESULTS_PER_PAGE, PageParameters, read
from searchapi.web.problems import Refusal
from searchapi.web.rendering import render
from searchapi.web.service import service_of

TOP_ON_PAGE = 250

router = APIRouter(include_in_schema=False)


@router.get("/")
async def search_page(request: Request) -> Response:
    service = service_of(request)
    asked = None
    try:
        asked = read(request, PageParameters)
        manifest = service.manifest()
        if not asked.q:
            return render(request, "home.html", asked=asked, manifest=manifest)
        question = SearchRequest(
            query=asked.q,
            order=asked.order or service.settings().page_order,
            limit=RESULTS_PER_PAGE,
            offset=(asked.page - 1) * RESULTS_PER_PAGE,
            domains=asked.domain,
        )
        answer = await service.search(question)
        return render(request, "results.html", asked=asked, manifest=manifest, answer=answer)
    except Refusal as refusal:
        asked = asked or PageParameters(q=request.query_params.get("q", ""))
        return render(request, "refusal.html", refusal, asked=asked)


@router.get("/ranking")
async def ranking_page(request: Request) -> Response:
    service = service_of(request)
    try:
        asked = read(request, PageParameters)
        top = await service.top(TOP_ON_PAGE, 0, asked.domain)
        manifest = service.manifest(f"#{top.snapshot}")
        return render(request, "ranking.html", asked=asked, manifest=manifest, top=top)
    except Refusal as refusal:
        return render(request, "refusal.html", refusal, asked=PageParameters())


@router.get("/embed")
async def embed_page(request: Request) -> Response:
    try:
        asked = read(request, PageParameters)
        manifest = service_of(request).manifest()
        if not {each.name for each in manifest.corpus.domains}.issuperset(asked.domain):
            raise Refusal(404, "there is no such domain; /stats lists them")
        address = public_address(request)
        return render(request, "embed.html", asked=asked, manifest=manifest, address=address)
    except Refusal as refusal:
        return render(request, "refusal.html", refusal, asked=PageParameters())


@router.get("/docs")
async def reference_page(request: Request) -> Response:
    document = request.app.openapi()
    return render(
        request,
        "reference.html",
        asked=PageParameters(),
        info=document["info"],
        operations=list(reference.operations(document)),
        problem_fields=list(
            reference.fields(document, document["components"]["schemas"]["Problem"])
        ),
    )


@router.get("/opensearch.xml")
async def opensearch(request: Request) -> Response:
    return render(request, "opensearch.xml", address=public_address(request))
