"""The literal URLs that scripts assign to `location`, and how soon each is certain to be used.

Nothing is run. A target is certain only if it is reached by forms that are recognised here, so
whatever is not understood makes an ordinary link and never a redirect.
"""

import math
from collections.abc import Iterable, Iterator
from itertools import pairwise

from crawler.extraction import idioms
from crawler.extraction.javascript import (
    CONDITIONS,
    Group,
    String,
    Token,
    levels_of,
    split,
    tokenise,
)

MAX_SCRIPT_LENGTH = 500_000  # characters of one page's scripts that are examined
_MAX_CALL_DEPTH = 20

_DECLARATIONS = (["var"], ["let"], ["const"])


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
        self._cancelled: set[str] = set()  # the timers that some code may stop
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
            for token, following in pairwise(statement):
                if token in ("clearTimeout", "clearInterval") and isinstance(following, Group):
                    self._cancelled.add(idioms.last_name(following.tokens))
            match statement:
                case ["var" | "let" | "const", "location", *_]:
                    self._location_is_variable = True
                case ["function", str(name), Group("(", parameters), Group("{", body), *_]:
                    self._functions[name] = body
                    self._location_is_variable |= "location" in parameters
                case ["var" | "let" | "const", str(name), "=", *value] | [str(name), "=", *value]:
                    if (defined := idioms.function_body(value)) is not None:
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
                if href := idioms.assigned(next(split(after, ","), [])):
                    yield href
            elif token in ("setTimeout", "setInterval"):
                match after:
                    case [Group("(", [String(code), *_]), *_]:
                        self.read(code)

    def _is_browsers(self, before: list[Token]) -> bool:
        """Whether `location`, after these tokens, is the window's and not just any variable."""
        if before[-1:] == ["."]:
            return before[0] in idioms.WINDOWS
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
        match expression[1:] if expression[:1] in _DECLARATIONS else expression:
            case [str(name), "=", *value] if name not in ("location", "onload"):
                expression = [] if name in self._cancelled else value
        bare = idioms.without_window(expression)
        match bare:
            case ["location", *rest]:
                is_variable = self._location_is_variable and len(bare) == len(expression)
                if not is_variable and (href := idioms.assigned(rest)):
                    self.certain.append((href, delay))
            case ["setTimeout" | "setInterval", Group("(", arguments)]:
                parts = split(arguments, ",")
                callback, wait = next(parts, []), next(parts, [])
                self._call(callback, delay + idioms.seconds(wait), depth)
            case _:
                self._call(idioms.called_at_load(bare), delay, depth)

    def _call(self, function: list[Token], delay: float, depth: int) -> None:
        if not function or delay == math.inf:
            return
        match function:
            case [String(code)]:
                body = self.read(code)
            case [str(name)] | [str(name), Group("(")]:
                body = self._functions.pop(name, [])  # each runs once
            case _:
                body = idioms.function_body(function) or []
        self.run(body, delay, depth)
