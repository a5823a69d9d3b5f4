"""Indexed pages by their URLs. Hidden, removed and `noindex` pages are not found."""

from collections.abc import Sequence

from searchapi.scatter_gather import ScatterGather
from searchapi.schema import PageText
from webcore.errors import UnknownPageError, UsageError
from webcore.messages.search import ReadPages, StoredPage, StoredPages
from webcore.urls import typed_url


async def stored_pages(
    scatter: ScatterGather, urls: Sequence[str], text_from: int | None = None
) -> dict[str, StoredPage]:
    """By the URL that was asked for. That very spelling wins over others."""
    task = ReadPages(list(urls), text_from)
    replies = await scatter.ask(scatter.served.shards, task, StoredPages)
    pages = [page for reply in replies.values() for page in reply.pages]
    pages.sort(key=lambda page: (page.hit.url == page.asked, page.hit.score, page.hit.url))
    return {page.asked: page for page in pages}


async def page_text(scatter: ScatterGather, typed: str, offset: int) -> PageText:
    try:
        url = typed_url(typed)
    except UsageError as error:
        raise UnknownPageError(str(error)) from None
    if (page := (await stored_pages(scatter, [url], offset)).get(url)) is None:
        scatter.require_whole()
        raise UnknownPageError("no searchable page has that address; take one from a search")
    hit, served = page.hit, scatter.served
    return PageText(
        url=hit.url,
        title=hit.title,
        domain=served.domains[hit.domain],
        score=hit.score,
        type=hit.type,
        date=hit.day,
        lang=hit.language or None,
        snapshot=served.number,
        text="\n".join(page.blocks),
        next_offset=offset + len(page.blocks) if page.has_more else None,
    )
