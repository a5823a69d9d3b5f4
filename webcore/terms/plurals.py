"""Regular English plurals. They help to order the matches, and never decide what matches."""

_SHORTEST = 3


def singular(word: str) -> str:
    if word[-1] != "s" or len(word) <= _SHORTEST or word.endswith(("ss", "us", "is")):
        return word
    if word.endswith("ies") and len(word) > _SHORTEST + 1:
        return word[:-3] + "y"
    return word[:-2] if word.endswith(("sses", "xes", "ches", "shes")) else word[:-1]


def other_number(word: str) -> str:
    """The plural of a singular, or the singular of a plural. Empty for what is neither."""
    if len(word) < _SHORTEST or not (word.isascii() and word.isalpha()):
        return ""
    if (one := singular(word)) != word:
        return one
    if word[-1] == "y" and word[-2] not in "aeiou":
        return word[:-1] + "ies"
    return word + ("es" if word.endswith(("s", "x", "ch", "sh")) else "s")
