"""JavaScript as tokens, brackets and statements: enough to see what a script always does."""

import re
from collections.abc import Iterator
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class String:
    value: str


@dataclass(frozen=True, slots=True)
class Group:
    """What stands between a pair of brackets."""

    bracket: str
    tokens: "list[Token]"


# A plain string is a name, a number or an operator. The end of a statement is always ";".
Token = str | String | Group

CONDITIONS = frozenset({"if", "else", "for", "while", "do", "switch", "with"})

_MAX_BRACKET_DEPTH = 100
_TOKEN = re.compile(
    r"""(?P<gap>(?:\s++|//.*+|<!--.*+|-->.*+|/\*(?s:.*?)(?:\*/|\Z))*+)(?:
      (?P<string>"(?:[^"\\\n]++|\\[\s\S])*+"?|'(?:[^'\\\n]++|\\[\s\S])*+'?
        |`(?:[^`\\]++|\\[\s\S])*+`?)
    | (?P<word>\d[\w.]*+|[\w$]++)
    | (?P<sign>=>|\+\+|--|[-+*%&|^<>!=?]=++|\S)
    | \Z)""",
    re.VERBOSE,
)
_REST_OF_PATTERN = re.compile(r"(?:[^/\\\[\n]++|\\.|\[(?:[^\]\\\n]++|\\.)*+\]?)*+/?")
_ESCAPE = re.compile(r"\\(?:x([0-9a-fA-F]{2})|u([0-9a-fA-F]{4})|(\r\n|[\s\S]))")
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t", "\n": "", "\r\n": ""}
_AWAITS_MORE = frozenset(
    {"else", "do", "new", "typeof", "void", "return", "var", "let", "const", "function", "case"}
)
_CONTINUES = frozenset({"in", "instanceof"})
_OPAQUE = "<value>"  # a pattern, or a template with substitutions


def tokenise(code: str) -> list[Token]:
    """Never fails: of code that is not JavaScript it makes tokens that mean nothing."""
    levels: list[list[Token]] = [[]]
    position = 0
    while (found := _TOKEN.match(code, position)) and found.lastgroup != "gap":
        position, tokens, sign = found.end(), levels[-1], found["sign"]
        if found["word"]:
            if found["word"] not in _CONTINUES and _ends_statement(tokens, "\n" in found["gap"]):
                tokens.append(";")
            tokens.append(found["word"])
        elif found["string"]:
            tokens.append(_string(found["string"]))
        elif sign in "([{":
            if len(levels) > _MAX_BRACKET_DEPTH:
                break
            levels.append([])
            tokens.append(Group(sign, levels[-1]))
        elif sign in ")]}":
            if len(levels) > 1:
                levels.pop()
        elif sign == "/" and not _ends_value(tokens):
            rest = _REST_OF_PATTERN.match(code, position)
            position = rest.end() if rest else position
            tokens.append(_OPAQUE)
        else:
            tokens.append(sign)
    return levels[0]


def _string(literal: str) -> Token:
    quote = literal[0]
    if len(literal) < 2 or literal[-1] != quote or (quote == "`" and "${" in literal):
        return _OPAQUE
    return String(_ESCAPE.sub(_unescape, literal[1:-1]))


def _unescape(found: re.Match[str]) -> str:
    return _ESCAPED.get(found[3], found[3]) if found[3] else chr(int(found[1] or found[2], 16))


def _ends_value(tokens: list[Token]) -> bool:
    match tokens[-2:]:
        case ["if" | "for" | "while" | "with", Group("(")] | []:
            return False
        case [*_, str(last)]:
            is_word = last[0].isalnum() or last[0] in "_$"
            return last in ("++", "--", _OPAQUE) or (is_word and last not in _AWAITS_MORE)
    return True


def _ends_statement(tokens: list[Token], on_new_line: bool) -> bool:
    """Whether a word after `tokens` starts a statement although no semicolon precedes it."""
    after_block = bool(tokens) and isinstance(tokens[-1], Group) and tokens[-1].bracket == "{"
    return after_block or (on_new_line and _ends_value(tokens))


def split(tokens: list[Token], separator: str) -> Iterator[list[Token]]:
    """The runs of tokens between separators, empty ones left out."""
    start = 0
    for end, token in enumerate([*tokens, separator]):
        if token == separator:
            if end > start:
                yield tokens[start:end]
            start = end + 1


def levels_of(tokens: list[Token]) -> Iterator[list[Token]]:
    """`tokens`, and the contents of each bracket within them."""
    pending = [tokens]
    while pending:
        level = pending.pop()
        yield level
        pending += [token.tokens for token in reversed(level) if isinstance(token, Group)]
