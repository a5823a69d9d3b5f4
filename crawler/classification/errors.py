"""Soft 404s and login forms: pages that answer 200, but have no content."""

import re
from collections.abc import Iterator, Sequence

from crawler.classification.profiles import SitePage, Verdict
from crawler.classification.wording import Says
from webcore.records import Hint, Role
from webcore.urls import origin, path_of

# The most words of own text that such a page has.
BARE_WORDS = 10
SHORT_WORDS = 30
EXPLAINED_WORDS = 100

_ERROR_PATH = re.compile(r"(?<!\d)404(?!\d)|not[-_]?found|error|fehler|erreur", re.IGNORECASE)
_LOGIN_PATH = re.compile(  # but not "cataloging" or "design-in-practice"
    r"(?<![a-z])(?:log|sign)-?[io]n|(?:log|sign)[io]n(?![a-z])", re.IGNORECASE
)
# Of Drupal, Joomla, WordPress and Confluence.
_ACCOUNT_FORM = re.compile(
    r"/user/(?:password|register)/?(?:\?|$)|[?&]view=(?:reset|remind)\b"
    r"|/wp-login\.php|/forgotuserpassword\.action"
)


def is_error_address(url: str) -> bool:
    return bool(_ERROR_PATH.search(path_of(url)))


def soft_404s(pages: Sequence[SitePage], probes: Sequence[SitePage]) -> Iterator[Verdict]:
    """`probes` are the pages with which hosts answered a URL that cannot exist."""
    roots = [page for page in pages if page.identity.is_root]
    errors = {origin(probe.url): probe for probe in probes if _is_error_page(probe, roots)}
    for page in pages:
        if (probe := errors.get(origin(page.url))) and _is_like(page, probe):
            reason = "soft 404: the same page as for an address that does not exist"
        elif _says_missing(page):
            reason = "soft 404: it answers 200, but says that the page was not found"
        else:
            continue
        yield Verdict(page.url, reason, is_broken=not page.identity.is_root)


def may_be_error_page(page: SitePage) -> bool:
    """Whether comparing it with a probe could show it to be a soft 404."""
    says_so = page.says & (Says.MISSING_IN_HEADING | Says.MISSING_IN_TEXT)
    return bool(says_so) or page.own_words <= EXPLAINED_WORDS


def login_pages(pages: Sequence[SitePage]) -> Iterator[Verdict]:
    forms = sum(Hint.PASSWORD in page.hints for page in pages)
    is_in_template = forms > 2 and 2 * forms > len(pages)
    for page in pages:
        if Hint.PASSWORD in page.hints:
            is_named = Says.LOGIN in page.says or _LOGIN_PATH.search(path_of(page.url))
            words = _prose_words(page)
            if (is_named and words <= 2 * SHORT_WORDS) or (not is_in_template and not words):
                yield Verdict(page.url, "a login form, with no other content")
        elif _ACCOUNT_FORM.search(page.url) and _prose_words(page) <= 2 * SHORT_WORDS:
            yield Verdict(page.url, "a form to register or to reset a password")
        elif Says.DENIED in page.says and _prose_words(page) <= SHORT_WORDS:
            yield Verdict(page.url, "it only says that access is denied")


def _prose_words(page: SitePage) -> int:
    own = (n for n in page.distinct if page.roles[n] != Role.LINK and n != page.headline)
    return page.count_words(own)


def _is_error_page(probe: SitePage, roots: Sequence[SitePage]) -> bool:
    """Some sites answer any address with their home page, a login form or an application."""
    if Hint.PASSWORD in probe.hints or any(_is_like(root, probe) for root in roots):
        return False
    if probe.says & (Says.MISSING_IN_HEADING | Says.MISSING_IN_TEXT):
        return True
    return Says.LOADING not in probe.says and probe.own_words <= EXPLAINED_WORDS


def _is_like(page: SitePage, probe: SitePage) -> bool:
    if page.profile.digest == probe.profile.digest:
        return True
    if not set(page.profile.anonymous).isdisjoint(probe.profile.anonymous):
        return True
    return page.own_words > 0 and (page.title, page.own_key) == (probe.title, probe.own_key)


def _says_missing(page: SitePage) -> bool:
    """A page about such errors has the same phrases, but more to say."""
    words, tells = _prose_words(page), Says.MISSING_IN_TEXT in page.says
    if Says.MISSING_IN_HEADING in page.says:
        return words <= (EXPLAINED_WORDS if tells else 2 * BARE_WORDS)
    return tells and 0 < page.own_words <= 2 * BARE_WORDS
