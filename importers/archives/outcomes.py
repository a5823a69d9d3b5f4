"""The outcome of a URL in an import of archives. Both the workers and Dask apply this rule."""

from webcore.records import Outcome, Visit
from webcore.urls import MAX_URL_LENGTH, is_document


def outcome_of(url: str, visit: Visit | None, in_scope: bool, linked: bool) -> tuple[Outcome, str]:
    """`visit` is the best capture of `url`. `linked` says whether a followed link leads to it."""
    if visit and visit.outcome is not Outcome.DOCUMENT:
        return visit.outcome, visit.reason
    if not in_scope:
        return Outcome.OUT_OF_SCOPE, "the archives have no page of its host"
    if len(url) > MAX_URL_LENGTH:
        return Outcome.REFUSED, f"longer than {MAX_URL_LENGTH} characters"
    if not visit and not is_document(url):
        return Outcome.UNVISITED, "it is not in the archives"
    if not linked:
        return Outcome.EXCLUDED, "not HTML, and no followed link leads to it"
    return Outcome.DOCUMENT, visit.reason if visit else ""
