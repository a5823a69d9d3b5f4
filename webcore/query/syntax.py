"""The query lexer. Nothing is a syntax error: a stray operator is ignored."""

import re
from typing import Literal, NamedTuple

from webcore.errors import UsageError

MAX_QUERY_LENGTH = 500
MAX_QUERY_ITEMS = 32
MAX_PROSE_LENGTH = 5000  # of a forgiving query, which may have any number of plain words

_QUOTES = re.compile('["“”„‟«»＂「」]')
_QUALIFIED_NAME = re.compile(r"[^\W\d]\w+(?:\.[^\W\d]\w+){2,}")
_ITEM = re.compile(
    r"""(?P<minus> (?<!\S) -(?!-) )?
        (?P<site> site: (?=\S) )?
        (?: "(?P<phrase> [^"]* )" | (?P<word> [^\s"]+ ) )""",
    re.VERBOSE | re.IGNORECASE,
)


class Token(NamedTuple):
    kind: Literal["word", "phrase", "site", "or"]
    text: str
    start: int  # of `text` in the query
    negated: bool = False


def lex(query: str, prose: bool = False) -> list[Token]:
    if len(query) > (most := MAX_PROSE_LENGTH if prose else MAX_QUERY_LENGTH):
        raise UsageError(f"the query is longer than {most:,} characters; shorten it")
    query, quotes = _QUOTES.subn('"', query)
    if quotes % 2:
        query = " ".join(query.rsplit('"', 1))
    items = [_item(found) for found in _ITEM.finditer(query)]
    if prose:
        counted, what = sum(item.kind != "word" or item.negated for item in items), "operators"
    else:
        counted, what = sum(item.kind != "or" for item in items), "words"
    if counted > MAX_QUERY_ITEMS:
        raise UsageError(f"the query has more than {MAX_QUERY_ITEMS} {what} and phrases; use fewer")
    return items


def by_parts(query: str) -> str:
    """The query with each qualified name, such as `os.path.join`, cut into its words."""
    items = lex(query)
    if any(item.kind == "or" for item in items) or len(items) + query.count(".") > MAX_QUERY_ITEMS:
        return query
    for item in items:
        if item.kind == "word" and not item.negated and _QUALIFIED_NAME.fullmatch(item.text):
            end = item.start + len(item.text)
            query = query[: item.start] + item.text.replace(".", " ") + query[end:]
    return query


def _item(found: re.Match[str]) -> Token:
    kind: Literal["word", "phrase"] = "word" if found["phrase"] is None else "phrase"
    if found[0] == "OR":
        return Token("or", "OR", found.start())
    return Token(
        "site" if found["site"] else kind, found[kind], found.start(kind), bool(found["minus"])
    )
