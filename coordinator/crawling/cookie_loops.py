"""A redirect loop in which a cookie is set may be a site's way of handing out that cookie."""

from coordinator.crawling.relay import Relay
from webcore.messages.crawl import ProbeKind
from webcore.plan import NOBODY, Router
from webcore.records import MAX_REDIRECTS, Outcome
from webcore.wire.cluster import together


async def finish_with_bounces(relay: Relay, router: Router) -> None:
    """Wait for the crawl to end, going once more round each such loop, now with the cookie."""
    bounced: set[str] = set()

    async def bounce_from(start: str) -> None:
        for url in await _loop_after(start, relay, router):
            if url not in bounced:
                bounced.add(url)
                await relay.probe(router.shard(url), ProbeKind.BOUNCE, url)

    await relay.quiet()
    while relay.cookie_redirects:
        suspects, relay.cookie_redirects = relay.cookie_redirects, []
        await together(map(bounce_from, suspects))
        await relay.quiet()


async def _loop_after(url: str, relay: Relay, router: Router) -> list[str]:
    chain: list[str] = []
    while url not in chain:
        if len(chain) > MAX_REDIRECTS or (shard := router.shard(url)) == NOBODY:
            return []
        finding = await relay.probe(shard, ProbeKind.RECALL, url)
        if finding.outcome is not Outcome.REDIRECT:
            return []
        chain.append(url)
        url = finding.target
    return chain[chain.index(url) :]
