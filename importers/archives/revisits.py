"""A revisit record has no body, and borrows that of an original in any of the files. No I/O."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from multidict import CIMultiDict

from importers.archives.captures import has_content, timestamp_of
from importers.archives.records import Record
from importers.archives.responses import Response, digest_of, plain_digest
from importers.archives.unpacker import Position
from webcore.urls import canonical

_OF_THE_BODY = ("Content-Encoding", "Transfer-Encoding")


class Place(NamedTuple):
    file: int  # among the inputs
    position: Position


class Original(NamedTuple):
    key: str
    timestamp: str
    url: str
    place: Place


class Revisit(NamedTuple):
    key: str
    url: str
    date: str
    refers_to: str  # a URL
    status: int  # 0 if the original's status and headers stand
    headers: tuple[tuple[str, str], ...]
    place: Place

    def borrowing(self, original: Response) -> Response:
        if not self.status:
            return original
        headers = CIMultiDict(self.headers)
        for name in _OF_THE_BODY:
            headers.popall(name, None)
            headers.extend((name, value) for value in original.headers.getall(name, ()))
        headers.setdefault("Content-Type", original.headers.get("Content-Type", ""))
        return Response(self.status, headers, original.payload)


class Loan(NamedTuple):
    original: Place | None
    revisit: Revisit


def originals_in(record: Record, url: str, response: Response, place: Place) -> list[Original]:
    """One for each way in which a revisit may refer to it."""
    keys = {plain_digest(record.field("payload-digest")) or digest_of(response.payload)}
    keys |= {record.field("record-id"), url if has_content(url, response.status) else ""}
    timestamp = timestamp_of(record.field("date"))
    return [Original(key, timestamp, url, place) for key in keys if key]


def revisit_in(record: Record, url: str, response: Response, place: Place) -> Revisit | None:
    """None if its own header says all that there is to say, as for a redirect or an image."""
    status = response.status if record.block and response.status != 304 else 0
    declared = response.headers.get("Content-Type", "").lower()
    is_media = declared.startswith(("image/", "audio/", "video/", "font/", "application/pdf"))
    if not has_content(url, status or 200) or (status and is_media):
        return None
    refers_to = canonical(record.field("refers-to-target-uri")) or url
    by_date = "not-modified" in record.field("profile")
    digest = "" if by_date else plain_digest(record.field("payload-digest"))
    key = digest or record.field("refers-to") or refers_to
    headers = tuple(response.headers.items()) if status else ()
    return Revisit(key, url, record.field("date"), refers_to, status, headers, place)


def lend(originals: Iterable[Original], revisits: Iterable[Revisit]) -> Iterator[Loan]:
    """Of the originals with a revisit's key: the latest at the URL that it names, or any latest."""
    wanted = list(revisits)
    keys = {revisit.key for revisit in wanted}
    places: dict[tuple[str, str], Place] = {}
    for key, _, url, place in sorted(each for each in originals if each.key in keys):
        places[key, url] = places[key, ""] = place
    for revisit in wanted:
        found = places.get((revisit.key, revisit.refers_to)) or places.get((revisit.key, ""))
        yield Loan(found, revisit)
