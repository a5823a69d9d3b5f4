"""The ways in which scripts spell a navigation, a callback and a delay."""

import math
import re

from crawler.extraction.javascript import Group, String, Token, split

WINDOWS = ("window", "self", "top", "parent", "document", "globalThis")
_NUMBER = re.compile(r"\d{1,20}(?:\.\d*)?(?:e\d)?", re.ASCII)


def last_name(tokens: list[Token]) -> str:
    return tokens[-1] if tokens and isinstance(tokens[-1], str) else ""


def without_window(expression: list[Token]) -> list[Token]:
    start = 0
    while expression[start + 1 : start + 2] == ["."] and expression[start] in WINDOWS:
        start += 2
    return expression[start:]


def assigned(tokens: list[Token]) -> str | None:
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
        case [String(href), "+", *rest] if without_window(rest) == ["location", ".", "hash"]:
            return href
    return None


def function_body(tokens: list[Token]) -> list[Token] | None:
    match tokens:
        case ["function", Group("("), Group("{", body)]:
            return body
        case ["function", str(), Group("("), Group("{", body)]:
            return body
        case [Group("(") | str(), "=>", *body]:
            return body
    return None


def called_at_load(expression: list[Token]) -> list[Token]:
    """The function that `expression` calls at once, or when the page has loaded."""
    match expression:
        case ["onload", "=", *function]:
            return function
        case ["addEventListener", Group("(", [String("load" | "DOMContentLoaded"), ",", *rest])]:
            return next(split(rest, ","), [])
        case ["$" | "jQuery", Group("(", ["document"]), ".", "ready", Group("(", function)]:
            return function
        case ["$" | "jQuery", Group("(", function)] if function_body(function) is not None:
            return function
        case [Group("(", function), Group("(")] | [Group("(", [*function, Group("(")])]:
            return function
        case ["!", *function, Group("(")]:
            return function
        case [str(), Group("(")]:
            return expression
    return []


def seconds(milliseconds: list[Token]) -> float:
    """A timer's delay, if it is a number or a product of numbers."""
    product = 1.0 if milliseconds else 0.0
    for factor in split(milliseconds, "*"):
        match factor:
            case [str(number) | String(number)] if _NUMBER.fullmatch(number):
                product *= float(number)
            case _:
                return math.inf
    return product / 1000
