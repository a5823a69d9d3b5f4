"""The classification of one site's pages: errors first, then duplicates, then listings."""

from collections.abc import Mapping, Sequence

from crawler.classification.duplicates import Fingerprint, duplicates_in_site, fingerprint
from crawler.classification.errors import login_pages, soft_404s
from crawler.classification.listings import listings
from crawler.classification.profiles import Profile, SitePage, Template, Verdict
from crawler.variants import known_variant, loose_key, wiki_key
from webcore.settings import Domain
from webcore.urls import naming_order


def classify_site(
    domain: Domain,
    number: int,
    profiles: Sequence[Profile],
    probes: Sequence[Profile],
    redirects: Mapping[str, str],
    unfetched: Mapping[str, tuple[str, str]],
) -> tuple[list[Verdict], list[Fingerprint]]:
    """At most one verdict for each URL, and what other domains need to find their duplicates.

    `unfetched` has the variants that were not fetched: what each is, and of which URL if known.
    """
    template = Template(profiles)
    pages = sorted((SitePage(each, template) for each in profiles), key=lambda page: page.url)
    verdicts: dict[str, Verdict] = {}

    def remaining() -> list[SitePage]:
        return [page for page in pages if page.url not in verdicts]

    if domain.detect_soft_404:
        errors = soft_404s(pages, [SitePage(each, template) for each in probes])
        verdicts.update((each.url, each) for each in errors)
        verdicts.update((each.url, each) for each in login_pages(remaining()))
    if not domain.deduplicate:
        return list(verdicts.values()), []
    originals = [page.url for page in remaining()]
    verdicts.update((each.url, each) for each in duplicates_in_site(remaining(), redirects))
    verdicts.update((each.url, each) for each in listings(remaining()))
    fingerprints = [found for page in remaining() if (found := fingerprint(page, number))]
    return [*verdicts.values(), *_variants(originals, unfetched)], fingerprints


def _variants(pages: Sequence[str], unfetched: Mapping[str, tuple[str, str]]) -> list[Verdict]:
    """Each unfetched variant of a page as its duplicate."""
    if not unfetched:
        return []
    known, ordered = set(pages), sorted(pages, key=naming_order, reverse=True)
    by_key = {key(url): url for url in ordered for key in (loose_key, wiki_key)}
    verdicts = []
    for url, (kind, base) in unfetched.items():
        variant = known_variant(url)
        target = by_key.get(variant.wiki_page if variant else loose_key(url))
        if target := target or (base if base in known else base and by_key.get(loose_key(base))):
            verdicts.append(Verdict(url, f"{kind}, which is not fetched", target))
    return verdicts
