"""Query strings. One declaration per route drives the reading, the refusals and the schema."""

from functools import cache
from typing import Annotated, Any, NamedTuple, TypeVar, get_args
from urllib.parse import parse_qsl

import msgspec
from msgspec import Meta, Struct
from starlette.requests import Request

from searchapi.schema import MAX_LIMIT, MAX_OFFSET, MAX_SUGGESTIONS, MAX_TOP
from searchapi.web.problems import Refusal
from webcore.query.syntax import MAX_QUERY_LENGTH
from webcore.settings import Order

MAX_PARAMETERS = 500
RESULTS_PER_PAGE = 10
MAX_PAGE = MAX_OFFSET // RESULTS_PER_PAGE + 1

# Only for the schema: the query's reader holds this limit, and words the refusal.
_QUERY_LENGTH = Meta(extra_json_schema={"maxLength": MAX_QUERY_LENGTH})

Domains = Annotated[
    tuple[str, ...],
    Meta(description="Only this domain, by its name in `/stats`. Repeat it for several."),
]
Snapshot = Annotated[
    str, Meta(description="A snapshot's number or label. The default is the published one.")
]
Offset = Annotated[int, Meta(ge=0, le=MAX_OFFSET, description="How many to skip.")]


class SearchParameters(Struct, frozen=True):
    q: Annotated[
        str,
        Meta(
            min_length=1,
            description="Words that must all occur. Also "
            '`"a phrase"`, `-word`, `one OR other`, `prefix*` and `site:name`.',
            examples=["research"],
        ),
        _QUERY_LENGTH,
    ]
    order: Annotated[
        Order, Meta(description="By descending PageRank, or by text match blended with it.")
    ] = "pagerank"
    limit: Annotated[int, Meta(ge=1, le=MAX_LIMIT, description="How many to return.")] = 10
    offset: Offset = 0
    domain: Domains = ()
    explain: Annotated[bool, Meta(description="Add what each result's place is made of.")] = False
    snapshot: Snapshot = ""


class SuggestParameters(Struct, frozen=True):
    q: Annotated[
        str, Meta(description="What has been typed so far.", examples=["res"]), _QUERY_LENGTH
    ] = ""
    limit: Annotated[int, Meta(ge=1, le=MAX_SUGGESTIONS, description="How many to return.")] = 8
    domain: Domains = ()


class TopParameters(Struct, frozen=True):
    limit: Annotated[int, Meta(ge=1, le=MAX_TOP, description="How many to return.")] = 250
    offset: Offset = 0
    domain: Domains = ()
    snapshot: Snapshot = ""


class StatsParameters(Struct, frozen=True):
    snapshot: Snapshot = ""


class PageParameters(Struct, frozen=True):
    """What the HTML pages take."""

    q: str = ""
    order: Order | None = None
    page: Annotated[int, Meta(ge=1, le=MAX_PAGE)] = 1
    domain: Domains = ()


class Parameter(NamedTuple):
    name: str
    type: Any
    schema: dict[str, Any]
    required: bool

    @property
    def repeats(self) -> bool:
        return self.schema.get("type") == "array"

    def convert(self, values: list[str]) -> object:
        if len(values) > 1 and not self.repeats:
            raise Refusal(400, f"{self.name} is given {len(values)} times; give it once")
        try:
            return msgspec.convert(values if self.repeats else values[0], self.type, strict=False)
        except msgspec.ValidationError:
            raise Refusal(400, f"{self.name} must be {self._expected()}") from None

    def _expected(self) -> str:
        if "maximum" in self.schema:
            return f"a whole number from {self.schema['minimum']} to {self.schema['maximum']}"
        return " or ".join(get_args(Order) if self.name == "order" else ("true", "false"))


@cache
def parameters_of(declaration: type[Struct]) -> list[Parameter]:
    schemas = msgspec.json.schema(declaration)["$defs"][declaration.__name__]["properties"]
    return [
        Parameter(field.name, field.type, schemas[field.name], field.required)
        for field in msgspec.structs.fields(declaration)
    ]


Declaration = TypeVar("Declaration", bound=Struct)


def read(request: Request, declaration: type[Declaration]) -> Declaration:
    """A blank value counts as absent, as forms send them. Unknown names are ignored."""
    try:
        text = request.scope["query_string"].decode(errors="replace")
        pairs = parse_qsl(text, max_num_fields=MAX_PARAMETERS)
    except ValueError:
        raise Refusal(400, f"there are over {MAX_PARAMETERS} parameters; send fewer") from None
    given: dict[str, list[str]] = {}
    for name, value in pairs:
        if not value.isspace():
            given.setdefault(name, []).append(value)
    values = {}
    for parameter in parameters_of(declaration):
        if parameter.name in given:
            values[parameter.name] = parameter.convert(given[parameter.name])
        elif parameter.required:
            name = parameter.name
            raise Refusal(400, f"{name} is empty; say what to look for, as in ?{name}=library")
    return declaration(**values)
