"""The outcome of a URL in an import of archives. Both the workers and Dask apply this rule."""

from webcore.records import Outcome, Visit
from webcore.urls import MAX_URL_LENGTH, is_document

_UNCAPTURED = "it is not in the archives"


def as_node(url: str, visit: Visit | None) -> tuple[Outcome, str] | None:
    """With --keep-uncaptured: the outcome of a link's target that would otherwise be no node."""
    if visit and visit.outcome in (Outcome.PAGE, Outcome.DOCUMENT, Outcome.REDIRECT):
        return None
    kind = Outcome.DOCUMENT if is_document(url) else Outcome.PAGE
    return kind, visit.reason if visit else _UNCAPTURED


def outcome_of(url: str, visit: Visit | None, in_scope: bool, linked: bool) -> tuple[Outcome, str]:
    """`visit` is the best capture of `url`. `linked` says whether a followed link leads to it."""
    if visit and visit.outcome is not Outcome.DOCUMENT:
        return visit.outcome, visit.reason
    if not in_scope:
        return Outcome.OUT_OF_SCOPE, "the archives have no page of its host"
    if len(url) > MAX_URL_LENGTH:
        return Outcome.REFUSED, f"longer than {MAX_URL_LENGTH} characters"
    if not visit and not is_document(url):
        return Outcome.UNVISITED, _UNCAPTURED
    if not linked:
        return Outcome.EXCLUDED, "not HTML, and no followed link leads to it"
    return Outcome.DOCUMENT, visit.reason if visit else ""
