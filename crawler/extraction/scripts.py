"""Static analysis of JavaScript redirects: the literal URLs that scripts assign to `location`.

Nothing is run. The code is tokenised and matched against common patterns. A target is certain only
if those patterns reach it, so whatever is not understood makes a link and never a redirect.
"""

import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise

_CONDITIONS = frozenset({"if", "else", "for", "while", "do", "switch", "with"})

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
_OPAQUE = "<value>"  # a regular expression, or a template with substitutions

MAX_SCRIPT_LENGTH = 500_000  # characters of one page's scripts that are examined
_MAX_CALL_DEPTH = 20

_DECLARATIONS = (["var"], ["let"], ["const"])

_WINDOWS = ("window", "self", "top", "parent", "document", "globalThis")
_NUMBER = re.compile(r"\d{1,20}(?:\.\d*)?(?:e\d)?", re.ASCII)


@dataclass(frozen=True, slots=True)
class String:
    value: str


@dataclass(frozen=True, slots=True)
class Brackets:
    """The tokens between a pair of brackets."""

    bracket: str
    tokens: "list[Token]"


# A plain string is a name, a number or an operator. The end of a statement is always ";".
Token = str | String | Brackets


def _tokenise(code: str) -> list[Token]:
    """Split code into tokens, nested by brackets. Never fails, even on what is not JavaScript."""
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
            tokens.append(Brackets(sign, levels[-1]))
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
        case ["if" | "for" | "while" | "with", Brackets("(")] | []:
            return False
        case [*_, str(last)]:
            is_word = last[0].isalnum() or last[0] in "_$"
            return last in ("++", "--", _OPAQUE) or (is_word and last not in _AWAITS_MORE)
    return True


def _ends_statement(tokens: list[Token], on_new_line: bool) -> bool:
    """Whether a word after `tokens` starts a statement although no semicolon precedes it."""
    after_block = bool(tokens) and isinstance(tokens[-1], Brackets) and tokens[-1].bracket == "{"
    return after_block or (on_new_line and _ends_value(tokens))


def split(tokens: list[Token], separator: str) -> Iterator[list[Token]]:
    """The runs of tokens between separators, empty ones left out."""
    start = 0
    for end, token in enumerate([*tokens, separator]):
        if token == separator:
            if end > start:
                yield tokens[start:end]
            start = end + 1


def _levels_of(tokens: list[Token]) -> Iterator[list[Token]]:
    """`tokens`, and the contents of each bracket within them."""
    pending = [tokens]
    while pending:
        level = pending.pop()
        yield level
        pending += [token.tokens for token in reversed(level) if isinstance(token, Brackets)]


def script_targets(automatic: Iterable[str], on_demand: Iterable[str]) -> list[tuple[str, float]]:
    """Each literal target and its delay in seconds, which is infinite unless it is certain.

    Of two certain targets the later comes first, because it overrides the earlier.
    """
    analysis = _ScriptAnalysis()
    programs = [analysis.read(code) for code in automatic]
    for code in on_demand:
        analysis.read(code)
    for program in programs:
        analysis.run(program, 0.0, 0)
    return [*reversed(analysis.certain), *((href, math.inf) for href in analysis.possible)]


class _ScriptAnalysis:
    """Collects the targets of all scripts of one page."""

    def __init__(self) -> None:
        self.certain: list[tuple[str, float]] = []
        self.possible: list[str] = []
        self._functions: dict[str, list[Token]] = {}
        self._cancelled: set[str] = set()  # the timers that some code may stop
        self._budget = MAX_SCRIPT_LENGTH
        self._location_is_variable = False

    def read(self, code: str) -> list[Token]:
        """Note the functions and the targets in `code`, whether or not they are ever reached."""
        if len(code) > self._budget:
            return []
        self._budget -= len(code)
        program = _tokenise(code)
        statements = [each for level in _levels_of(program) for each in split(level, ";")]
        for statement in statements:
            for token, following in pairwise(statement):
                if token in ("clearTimeout", "clearInterval") and isinstance(following, Brackets):
                    self._cancelled.add(_last_name(following.tokens))
            match statement:
                case ["var" | "let" | "const", "location", *_]:
                    self._location_is_variable = True
                case ["function", str(name), Brackets("(", parameters), Brackets("{", body), *_]:
                    self._functions[name] = body
                    self._location_is_variable |= "location" in parameters
                case ["var" | "let" | "const", str(name), "=", *value] | [str(name), "=", *value]:
                    if (defined := _function_body(value)) is not None:
                        self._functions[name] = defined
        for statement in statements:
            self.possible += self._targets_within(statement)
        return program

    def _targets_within(self, statement: list[Token]) -> Iterator[str]:
        for place, token in enumerate(statement):
            before, after = statement[max(place - 2, 0) : place], statement[place + 1 : place + 12]
            if token == "location":
                if after[:1] == ["="] and not self._is_window_location(before):
                    continue
                if href := _assigned(next(split(after, ","), [])):
                    yield href
            elif token in ("setTimeout", "setInterval"):
                match after:
                    case [Brackets("(", [String(code), *_]), *_]:
                        self.read(code)

    def _is_window_location(self, before: list[Token]) -> bool:
        """Whether `location`, after these tokens, is the window's and not just any variable."""
        if before[-1:] == ["."]:
            return before[0] in _WINDOWS
        return not self._location_is_variable

    def run(self, tokens: list[Token], delay: float, depth: int) -> bool:
        """Follow what is certain to happen. False if the code may stop before its end."""
        if depth > _MAX_CALL_DEPTH:
            return False
        for statement in split(tokens, ";"):
            match statement:
                case ["try", Brackets("{", block)] | [Brackets("{", block)]:
                    if not self.run(block, delay, depth + 1):
                        return False
                case ["return", *value]:
                    self._evaluate(value, delay, depth + 1)
                    return False
                case [first, *_] if first == "throw" or (
                    type(first) is str and first in _CONDITIONS
                ):
                    if any("return" in each or "throw" in each for each in _levels_of(statement)):
                        return False
                case _:
                    for expression in split(statement, ","):
                        self._evaluate(expression, delay, depth + 1)
        return True

    def _evaluate(self, expression: list[Token], delay: float, depth: int) -> None:
        if expression[:2] == ["javascript", ":"]:
            expression = expression[2:]
        match expression[1:] if expression[:1] in _DECLARATIONS else expression:
            case [str(name), "=", *value] if name not in ("location", "onload"):
                expression = [] if name in self._cancelled else value
        bare = _without_window(expression)
        match bare:
            case ["location", *rest]:
                is_variable = self._location_is_variable and len(bare) == len(expression)
                if not is_variable and (href := _assigned(rest)):
                    self.certain.append((href, delay))
            case ["setTimeout" | "setInterval", Brackets("(", arguments)]:
                parts = split(arguments, ",")
                callback, wait = next(parts, []), next(parts, [])
                self._call(callback, delay + _seconds(wait), depth)
            case _:
                self._call(_called_at_load(bare), delay, depth)

    def _call(self, function: list[Token], delay: float, depth: int) -> None:
        if not function or delay == math.inf:
            return
        match function:
            case [String(code)]:
                body = self.read(code)
            case [str(name)] | [str(name), Brackets("(")]:
                body = self._functions.pop(name, [])  # each runs once
            case _:
                body = _function_body(function) or []
        self.run(body, delay, depth)


def _last_name(tokens: list[Token]) -> str:
    return tokens[-1] if tokens and isinstance(tokens[-1], str) else ""


def _without_window(expression: list[Token]) -> list[Token]:
    start = 0
    while expression[start + 1 : start + 2] == ["."] and expression[start] in _WINDOWS:
        start += 2
    return expression[start:]


def _assigned(tokens: list[Token]) -> str | None:
    """The URL literal after `location`: `= "x"`, `.href = "x"` or `.replace("x")`."""
    match tokens:
        case ["=", *value] | [".", "href", "=", *value]:
            return _literal(value)
        case [Brackets("[", [String("href")]), "=", *value]:
            return _literal(value)
        case [".", "replace" | "assign", Brackets("(", value), *_]:
            return _literal(value)
    return None


def _literal(value: list[Token]) -> str | None:
    match value:
        case [String(href)] | [String(href), ":", *_]:
            return href
        case [String(href), "+", *rest] if _without_window(rest) == ["location", ".", "hash"]:
            return href
    return None


def _function_body(tokens: list[Token]) -> list[Token] | None:
    match tokens:
        case ["function", Brackets("("), Brackets("{", body)]:
            return body
        case ["function", str(), Brackets("("), Brackets("{", body)]:
            return body
        case [Brackets("(") | str(), "=>", *body]:
            return body
    return None


def _called_at_load(expression: list[Token]) -> list[Token]:
    """The function that `expression` calls at once, or when the page has loaded."""
    match expression:
        case ["onload", "=", *function]:
            return function
        case ["addEventListener", Brackets("(", [String("load" | "DOMContentLoaded"), ",", *rest])]:
            return next(split(rest, ","), [])
        case ["$" | "jQuery", Brackets("(", ["document"]), ".", "ready", Brackets("(", function)]:
            return function
        case ["$" | "jQuery", Brackets("(", function)] if _function_body(function) is not None:
            return function
        case [Brackets("(", function), Brackets("(")] | [Brackets("(", [*function, Brackets("(")])]:
            return function
        case ["!", *function, Brackets("(")]:
            return function
        case [str(), Brackets("(")]:
            return expression
    return []


def _seconds(milliseconds: list[Token]) -> float:
    """A timer's delay, if it is a number or a product of numbers."""
    product = 1.0 if milliseconds else 0.0
    for factor in split(milliseconds, "*"):
        match factor:
            case [str(number) | String(number)] if _NUMBER.fullmatch(number):
                product *= float(number)
            case _:
                return math.inf
    return product / 1000
