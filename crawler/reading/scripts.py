"""The literal URLs that scripts assign to `location`, and how soon each is certain to be used.

Nothing is run. A target is certain only if it is reached by forms that are recognised here, so
whatever is not understood makes an ordinary link and never a redirect.
"""

import math
import re
from collections.abc import Iterable, Iterator

from crawler.reading.javascript import CONDITIONS, Group, String, Token, levels_of, split, tokenise

MAX_SCRIPT_LENGTH = 500_000  # characters of one page's scripts that are examined
_MAX_CALL_DEPTH = 20

_WINDOWS = ("window", "self", "top", "parent", "document", "globalThis")
_DECLARATIONS = ("var", "let", "const")
_NUMBER = re.compile(r"\d{1,20}(?:\.\d*)?(?:e\d)?", re.ASCII)


def script_targets(automatic: Iterable[str], on_demand: Iterable[str]) -> list[tuple[str, float]]:
    """Each literal target and its delay in seconds, which is infinite unless it is certain.

    Of two certain targets the later comes first, because it overrides the earlier.
    """
    page = _Page()
    programs = [page.read(code) for code in automatic]
    for code in on_demand:
        page.read(code)
    for program in programs:
        page.run(program, 0.0, 0)
    return [*reversed(page.certain), *((href, math.inf) for href in page.possible)]


class _Page:
    def __init__(self) -> None:
        self.certain: list[tuple[str, float]] = []
        self.possible: list[str] = []
        self._functions: dict[str, list[Token]] = {}
        self._allowance = MAX_SCRIPT_LENGTH
        self._location_is_variable = False

    def read(self, code: str) -> list[Token]:
        """Note the functions and the targets in `code`, whether or not they are ever reached."""
        if len(code) > self._allowance:
            return []
        self._allowance -= len(code)
        program = tokenise(code)
        statements = [each for level in levels_of(program) for each in split(level, ";")]
        for statement in statements:
            match statement:
                case ["var" | "let" | "const", "location", *_]:
                    self._location_is_variable = True
                case ["function", str(name), Group("("), Group("{", body), *_]:
                    self._functions[name] = body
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
                if after[:1] == ["="] and not self._is_browsers(before):
                    continue
                if href := _assigned(next(split(after, ","), [])):
                    yield href
            elif token in ("setTimeout", "setInterval"):
                match after:
                    case [Group("(", [String(code), *_]), *_]:
                        self.read(code)

    def _is_browsers(self, before: list[Token]) -> bool:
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
                case ["try", Group("{", block)] | [Group("{", block)]:
                    if not self.run(block, delay, depth + 1):
                        return False
                case ["return", *value]:
                    self._evaluate(value, delay, depth + 1)
                    return False
                case [first, *_] if first == "throw" or (
                    type(first) is str and first in CONDITIONS
                ):
                    if any("return" in each or "throw" in each for each in levels_of(statement)):
                        return False
                case _:
                    for expression in split(statement, ","):
                        self._evaluate(expression, delay, depth + 1)
        return True

    def _evaluate(self, expression: list[Token], delay: float, depth: int) -> None:
        if expression[:2] == ["javascript", ":"]:
            expression = expression[2:]
        if len(expression) > 2 and expression[0] in _DECLARATIONS:
            expression = expression[3:]
        elif (
            expression[1:3] in (["=", "setTimeout"], ["=", "window"]) and expression[0] != "onload"
        ):
            expression = expression[2:]
        bare = _without_window(expression)
        match bare:
            case ["location", *rest]:
                is_variable = self._location_is_variable and len(bare) == len(expression)
                if not is_variable and (href := _assigned(rest)):
                    self.certain.append((href, delay))
            case ["setTimeout" | "setInterval", Group("(", arguments)]:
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
            case [str(name)] | [str(name), Group("(")]:
                body = self._functions.pop(name, [])  # each runs once
            case _:
                body = _function_body(function) or []
        self.run(body, delay, depth)


def _without_window(expression: list[Token]) -> list[Token]:
    start = 0
    while expression[start + 1 : start + 2] == ["."] and expression[start] in _WINDOWS:
        start += 2
    return expression[start:]


def _assigned(tokens: list[Token]) -> str | None:
    """The literal in what follows `location`: `= "x"`, `.href = "x"` or `.replace("x")`."""
    match tokens:
        case ["=", *value] | [".", "href", "=", *value]:
            return _literal(value)
        case [Group("[", [String("href")]), "=", *value]:
            return _literal(value)
        case [".", "replace" | "assign", Group("(", value), *_]:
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
        case ["function", Group("("), Group("{", body)]:
            return body
        case ["function", str(), Group("("), Group("{", body)]:
            return body
        case [Group("(") | str(), "=>", *body]:
            return body
    return None


def _called_at_load(expression: list[Token]) -> list[Token]:
    """The function that `expression` calls at once, or when the page has loaded."""
    match expression:
        case ["onload", "=", *function]:
            return function
        case ["addEventListener", Group("(", [String("load" | "DOMContentLoaded"), ",", *rest])]:
            return next(split(rest, ","), [])
        case ["$" | "jQuery", Group("(", ["document"]), ".", "ready", Group("(", function)]:
            return function
        case ["$" | "jQuery", Group("(", function)] if _function_body(function) is not None:
            return function
        case [Group("(", function), Group("(")] | [Group("(", [*function, Group("(")])]:
            return function
        case ["!", *function, Group("(")]:
            return function
        case [str(), Group("(")]:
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
