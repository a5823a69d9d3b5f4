"""The requests and responses of search. A field is a query parameter or a JSON key.

Validation, the OpenAPI document and the reference page all follow from these declarations. They
use msgspec so that the command line need not import pydantic.
"""

import datetime
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, inspect

from webcore.catalog import DomainState, Ranking
from webcore.messages.search import Sort
from webcore.query.syntax import MAX_PROSE_LENGTH, MAX_QUERY_LENGTH
from webcore.records import FileType
from webcore.settings import Match

MAX_LIMIT = 100
MAX_OFFSET = 10_000
MAX_TOP = 10_000
MAX_SUGGESTIONS = 20
MAX_BLOCKS = 1_000_000_000


def doc(description: str) -> Meta:
    return Meta(description=description)


def allowed_values(annotation: Any) -> str:
    """What a parameter of this type may be, in words that follow "must be"."""
    kind = inspect.type_info(annotation)
    while True:
        match kind:
            case inspect.Metadata(type=inner) | inspect.VarTupleType(item_type=inner):
                kind = inner
            case inspect.UnionType(types=types):
                kind = next(each for each in types if not isinstance(each, inspect.NoneType))
            case inspect.LiteralType(values=values):
                return " or ".join(map(str, values))
            case inspect.IntType(ge=int(least), le=int(most)):
                return f"a whole number from {least} to {most}"
            case _:
                return _KINDS.get(type(kind), "written as /docs describes")


_KINDS: dict[type, str] = {
    inspect.BoolType: "true or false",
    inspect.DateType: "a day, as in 2025-09-30",
    inspect.IntType: "a whole number",
    inspect.StrType: "text",
}
_SYNTAX = (
    'The words to look for. Also `"a phrase"`, `-word`, `one OR other`, `prefix*` and `site:name`.'
    f" At most {MAX_QUERY_LENGTH} characters, or {MAX_PROSE_LENGTH:,} with the forgiving match."
)
# Only documented here: the query parser enforces the length, and words the error.
QueryText = Annotated[str, Meta(extra_json_schema={"maxLength": MAX_QUERY_LENGTH})]
Limit = Annotated[int, Meta(ge=1), doc("How many to return.")]
Offset = Annotated[int, Meta(ge=0, le=MAX_OFFSET), doc("How many to skip.")]
DomainFilter = Annotated[
    tuple[str, ...], doc("Only this domain, by its name in `/stats`. Repeat it for several.")
]
SnapshotChoice = Annotated[
    str | None, doc("A snapshot's number or label. The default is the published one.")
]


_PARAMETERS = {"query": "q", "domains": "domain", "types": "type", "languages": "lang"}


class SearchRequest(Struct, frozen=True, rename=_PARAMETERS):
    query: Annotated[str, Meta(min_length=1, examples=["research"]), doc(_SYNTAX)]
    order: Annotated[Sort, doc("By descending PageRank, by relevance, or latest first.")] = (
        "pagerank"
    )
    limit: Annotated[Limit, Meta(le=MAX_LIMIT)] = 10
    offset: Offset = 0
    domains: DomainFilter = ()
    explain: Annotated[bool, doc("Add what each result's place is made of.")] = False
    snapshot: SnapshotChoice = None
    match: Annotated[
        Match | None,
        doc(
            "`exact` needs every word as typed, in up to 500 characters. `forgiving` takes other "
            "forms, corrects typos and gives up words. The config sets the default."
        ),
    ] = None
    correct: Annotated[bool, doc("Let the forgiving match correct typos.")] = True
    types: Annotated[tuple[FileType, ...], doc("Only this type. Repeat it for several.")] = ()
    languages: Annotated[
        tuple[str, ...], doc("Only this language, such as `en`. Repeat it for several.")
    ] = ()
    after: Annotated[datetime.date | None, doc("Only pages dated on or after this day.")] = None
    before: Annotated[datetime.date | None, doc("Only pages dated on or before this day.")] = None
    prefer: Annotated[str | None, doc("A domain whose pages gain in relevance order.")] = None

    @property
    def is_refined(self) -> bool:
        """Whether it has a filter that a visitor sets only after seeing the results."""
        return bool(self.types or self.languages or self.after or self.before)


def primary_subtag(tag: str) -> str:
    """The language that a value of `lang` stands for: `en` for `en-GB`."""
    return tag.lower().replace("_", "-").partition("-")[0]


class SuggestParameters(Struct, frozen=True):
    q: Annotated[QueryText, Meta(examples=["res"]), doc("What has been typed so far.")] = ""
    limit: Annotated[Limit, Meta(le=MAX_SUGGESTIONS)] = 8
    domain: DomainFilter = ()


class TopParameters(Struct, frozen=True):
    limit: Annotated[Limit, Meta(le=MAX_TOP)] = 250
    offset: Offset = 0
    domain: DomainFilter = ()
    snapshot: SnapshotChoice = None


class PageTextParameters(Struct, frozen=True):
    url: Annotated[
        str,
        Meta(min_length=1, examples=["https://www.example.edu/"]),
        doc("The page's address, as a search gives it."),
    ]
    offset: Annotated[int, Meta(ge=0, le=MAX_BLOCKS), doc("How many lines of text to skip.")] = 0


class ClickParameters(Struct, frozen=True):
    q: str
    url: str


class StatsParameters(Struct, frozen=True):
    snapshot: SnapshotChoice = None


# Keys that several responses share.
QueryEcho = Annotated[str, doc("The query, as it was asked.")]
SnapshotNumber = Annotated[int, doc("The number of the snapshot that answered.")]
Partial = Annotated[bool, doc("True if some worker did not answer, so something may be missing.")]
Provisional = Annotated[
    bool, doc("True until the first run has finished: pages are missing, and scores go by depth.")
]
Missing = Annotated[list[str], doc("The domains whose worker did not answer.")]
Url = Annotated[str, doc("Its address.")]
Title = Annotated[str, doc("Its title, as plain text. May be empty.")]
DomainName = Annotated[str, doc("The name of its domain.")]
Score = Annotated[float, doc("Its PageRank, in any order. The scores of a snapshot sum to 1.")]
PageCount = Annotated[int, doc("How many pages were fetched.")]
DocumentCount = Annotated[int, doc("How many linked files, such as PDFs, were ranked unfetched.")]
Type = Annotated[FileType, doc("The kind of file.")]
Date = Annotated[str | None, doc("Its date as YYYY-MM-DD, if it states one.")]
Language = Annotated[str | None, doc("Its language, if it states one.")]
Spans = list[tuple[int, int]]


class Result(Struct, frozen=True, omit_defaults=True):
    url: Url
    link: Annotated[str, doc("`url`, with the fragment of the matching section or PDF page.")]
    title: Title
    domain: DomainName
    score: Score
    type: Type
    date: Date
    lang: Language
    snippet: Annotated[str, doc("Plain text around the matches. Escape it before use in HTML.")]
    matches: Annotated[Spans, doc("Each match in `snippet` as `[start, end)`, in code points.")]
    title_matches: Annotated[Spans, doc("The same, in `title`.")]
    missing_words: Annotated[list[str], doc("The words of a forgiving query that it lacks.")]
    explanation: Annotated[
        dict[str, float] | None, doc("With `explain`: parts that add up to what is sorted by.")
    ] = None


class Pinned(Struct, frozen=True):
    url: Url
    title: Title
    description: Annotated[str, doc("Plain text. May be empty.")]
    page: Annotated[
        Literal["indexed", "noindex", "other"],
        doc("Whether the index has it, it asks to stay out, or neither, as on another site."),
    ]


class SearchResponse(Struct, frozen=True):
    query: QueryEcho
    order: Annotated[Sort, doc("The order of the results.")]
    match: Annotated[Match, doc("How the words were matched.")]
    total: Annotated[int, doc("The exact number of matching pages.")]
    offset: Annotated[int, doc("How many results were skipped.")]
    limit: Annotated[int, doc("How many results were asked for.")]
    snapshot: SnapshotNumber
    revision: Annotated[int, doc("How many refreshes and changes it has had since its ranking.")]
    partial: Partial
    missing: Missing
    ignored: Annotated[list[str], doc("Stop words, which a page need not have.")]
    counts: Annotated[dict[str, int], doc("Matches by domain, before the `domain` filter.")]
    facets: Annotated[
        dict[str, dict[str, int]],
        doc("Matches by `type`, `year` and `lang`, each before its own filter."),
    ]
    corrected: Annotated[str | None, doc("The query that was searched instead of one with typos.")]
    did_you_mean: Annotated[str | None, doc("The query respelled with the index's own words.")]
    notice: Annotated[str | None, doc("A remark for the visitor, as when all are stop words.")]
    pinned: Annotated[list[Pinned], doc("Pages chosen for this query, to show above the first.")]
    results: Annotated[list[Result], doc("The matching pages, best first.")]
    provisional: Provisional


class PageText(Struct, frozen=True):
    url: Url
    title: Title
    domain: DomainName
    score: Score
    type: Type
    date: Date
    lang: Language
    snapshot: SnapshotNumber
    text: Annotated[str, doc("Its indexed text, less the site's menus: a line for each paragraph.")]
    next_offset: Annotated[int | None, doc("If the text goes on: the `offset` of the next part.")]


class Suggestions(Struct, frozen=True):
    query: QueryEcho
    snapshot: SnapshotNumber
    partial: Partial
    suggestions: Annotated[list[str], doc("Whole queries, the last word completed, best first.")]
    provisional: Provisional


class Ranked(Struct, frozen=True):
    url: Url
    kind: Annotated[Literal["page", "document"], doc("A fetched page, or an unfetched file.")]
    score: Score
    title: Title
    domain: DomainName


class Top(Struct, frozen=True):
    snapshot: SnapshotNumber
    partial: Partial
    missing: Missing
    top: Annotated[list[Ranked], doc("Pages and documents, best first.")]


class DomainStats(Struct, frozen=True):
    name: Annotated[str, doc("The name that the `domain` parameter takes.")]
    root: Annotated[str, doc("Where its crawl starts.")]
    pages: PageCount
    documents: DocumentCount
    worker: Annotated[str, doc("Aliases of the workers that ranked it. Addresses are not public.")]
    state: Annotated[
        DomainState,
        doc(
            "`fresh`: crawled. `kept`: left out on purpose. "
            "`stale`: failed, and has its last good crawl. `failed`: has nothing."
        ),
    ]
    crawled: Annotated[str, doc("When its pages were last fetched, in ISO 8601. May be empty.")]


class Stats(Struct, frozen=True):
    snapshot: SnapshotNumber
    label: Annotated[str, doc("The snapshot's label, or an empty string.")]
    created: Annotated[str, doc("When it was ranked, in ISO 8601.")]
    pages: PageCount
    documents: DocumentCount
    links: Annotated[int, doc("Distinct links between its nodes.")]
    cross_links: Annotated[int, doc("Those of them that lead from one domain to another.")]
    domains: Annotated[list[DomainStats], doc("Its domains.")]
    ranking: Annotated[Ranking, doc("How its ranking ended.")]


class Health(Struct, frozen=True):
    status: Annotated[Literal["ok"], doc("Always this word. A failure has another HTTP status.")]


class Readiness(Struct, frozen=True):
    status: Annotated[Literal["ready"], doc("Always this word. A failure has another HTTP status.")]
    snapshot: SnapshotNumber
    partial: Partial
    missing: Missing
