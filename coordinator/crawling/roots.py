"""Root resolution: a root's redirects end in its scope, at a new address, or in a failure."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from coordinator.crawling.relay import Relay
from webcore.catalog import DomainSummary
from webcore.errors import UsageError
from webcore.messages.crawl import ProbeKind, ProbeResult
from webcore.plan import Router
from webcore.records import MAX_REDIRECTS, Outcome
from webcore.scope import Scopes, folder_of
from webcore.settings import Domain
from webcore.urls import host_key, twin_key

_PERMANENT = (301, 308)
_LOGIN_WORDS = r"log-?[io]n|sign-?[io]n|sso|idp|adfs|saml2?|oauth2?|shibboleth|auth|authorize"
_LOGIN_PATH = re.compile(rf"[/_-](?:{_LOGIN_WORDS})(?:[/._-]|$)", re.IGNORECASE)
_LOGIN_HOST = re.compile(r"(?:log[io]n|sign[io]n|weblogin|sso|idp|adfs|shibboleth|auth)\.")
_LOGIN_TITLE = re.compile(r"\b(?:log|sign)[ -]?[io]n\b", re.IGNORECASE)


@dataclass(frozen=True)
class Landing:
    """Where a root's redirects end, or why they lead to no usable page."""

    url: str
    failure: str = ""
    is_blocked: bool = False  # by robots.txt


async def follow_root(
    relay: Relay, router: Router, number: int, last: DomainSummary | None
) -> Landing:
    """A domain that has a `last` crawl to lose is moved only by a permanent redirect."""
    domains, scopes = router.plan.domains, router.scopes
    root = url = domains[number].root
    seen: set[str] = set()
    home, is_temporary = scopes, False
    if last and last.moved_to:
        with suppress(UsageError):  # another domain may have claimed that address since
            home = Scopes(domains, {last.name: last.moved_to})
    while len(seen) <= MAX_REDIRECTS:
        kind = ProbeKind.ROOT_COOKIE_LOOP if url in seen else ProbeKind.VISIT
        result = await relay.probe(router.shard_within(number, url), kind, url)
        if url in seen and result.outcome is Outcome.UNVISITED:
            return Landing(root, "its root redirects in a loop")
        seen.add(url)
        if result.outcome is not Outcome.REDIRECT:
            landing = _landing(root, url, result, has_left=scopes.owner(url) != number)
            if last and is_temporary and not landing.failure and not home.owns(number, url):
                advice = "--force accepts that as a move"
                return Landing(root, f"its root redirects temporarily to {url} ({advice})")
            return landing
        if home.owns(number, url):  # the hop that leaves the scope decides
            is_temporary = result.status not in _PERMANENT
        url = result.target
        if scopes.owner(url) != number and (problem := _forbidden_target(domains, number, url)):
            return Landing(root, f"its root redirects to {url}, {problem}")
    return Landing(root, f"its root redirects more than {MAX_REDIRECTS} times")


def _forbidden_target(domains: Sequence[Domain], number: int, url: str) -> str:
    root, key = domains[number].root, twin_key(url).rstrip("/")
    for other in domains:
        if other.root != root and twin_key(other.root).rstrip("/") == key:
            return f"the root of {other.name}"
    if folder_of(root) != "/" and key == host_key(root):
        return "its host's home page"
    return ""


def _landing(root: str, url: str, result: ProbeResult, has_left: bool) -> Landing:
    if has_left and _is_login(url, result.title):
        return Landing(root, f"its root redirects to the login page {url}")
    if result.outcome is Outcome.PAGE:
        return Landing(url)
    place = f"its root {root}" if url == root else f"its root redirects to {url}, which"
    if result.outcome is Outcome.DOCUMENT:
        return Landing(root, f"{place} is not an HTML page")
    is_blocked = result.outcome is Outcome.BLOCKED
    return Landing(root, f"{place} could not be read: {result.reason}", is_blocked)


def _is_login(url: str, title: str) -> bool:
    host, slash, path = twin_key(url).partition("/")
    return any(
        (_LOGIN_HOST.match(host), _LOGIN_PATH.search(slash + path), _LOGIN_TITLE.search(title))
    )


def settle_moves(
    domains: Sequence[Domain], scopes: Scopes, landings: Mapping[int, Landing]
) -> tuple[dict[str, str], dict[int, Landing]]:
    """The new roots by domain name, and the landings, now failed where two scopes would clash."""
    moved: dict[str, str] = {}
    settled = dict(landings)
    for number, landing in sorted(landings.items()):
        domain = domains[number]
        if landing.failure or scopes.owner(landing.url) == number:
            continue
        try:
            Scopes(domains, moved | {domain.name: landing.url})
        except UsageError as clash:
            settled[number] = Landing(domain.root, f"its root redirects to {landing.url}: {clash}")
        else:
            moved[domain.name] = landing.url
    return moved, settled
