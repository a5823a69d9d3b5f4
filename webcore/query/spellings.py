"""Other correct spellings of a word, and other ways to divide it."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache

_ENDING = r"(?=s?$|ed$|ing|al|ab|ite|ful|less|er|hood|ist)"
# British, then American. Each rule is tried both ways; a spelling that no page has costs nothing.
_RULES = [
    (re.compile(pattern.format(old)), new)
    for pattern, british, american in [
        (r"(?<=\w{{3}}){}(?=e[sdr]?$|ers$|ing$|ation|able$)", "is", "iz"),
        (r"(?<=\w{{3}}){}(?=e[sdr]?$|ers$|ing$)", "ys", "yz"),
        (r"(?<=\w{{3}}){}" + _ENDING, "our", "or"),
        (r"(?<=\w{{2}}[tb]){}(?=s?$)", "re", "er"),
        (r"(?<=\w{{3}}){}(?=s?$)", "ogue", "og"),
        (r"(?:(?<=lic)|(?<=def)|(?<=off)|(?<=pret)){}", "enc", "ens"),
        (r"(?<=\w{{3}}){}(?=s?$)", "amme", "am"),
        (r"(?<=\w{{3}}e){}(?=or|er|ous)", "ll", "l"),
        (
            r"(?:(?<=p)|(?<=h)|(?<=an)|(?<=gyn)|(?<=leuk)|(?<=arch)){}(?=di|m[aio]|sth|c|ol)",
            "ae",
            "e",
        ),
    ]
    for old, new in ((british, american), (american, british))
]
# Spellings that follow no rule, and forms that a stemmer cannot join.
_GROUPS = """
adviser advisor; advisers advisors; ageing aging; aeroplane airplane; aluminium aluminum;
artefact artifact; artefacts artifacts; centred centered; cheque check; cheques checks; grey gray;
enquiry inquiry; enquiries inquiries; enquire inquire; foetal fetal; jewellery jewelry;
judgement judgment; manoeuvre maneuver; maths math mathematics; mould mold; oestrogen estrogen;
practise practice; sceptic skeptic; speciality specialty; sulphur sulfur; tyre tire;
alumnus alumna alumni alumnae; analysis analyses; appendix appendices; child children;
criterion criteria; curriculum curricula; emeritus emerita emeriti; freshman freshmen;
index indices; man men; matrix matrices; person people; syllabus syllabi; symposium symposia;
thesis theses; woman women; colloquium colloquia; practicum practica; forget forgot forgotten;
pay paid; lose lost; withdraw withdrew withdrawn; teach taught; steal stolen; choose chose chosen
"""
_IRREGULAR = {word: group.split() for group in _GROUPS.split(";") for word in group.split()}

_MAX_GROUPS = 5  # in a phone number
PHONE_DIGITS = range(7, 16)


@lru_cache(1 << 12)
def other_spellings(word: str) -> tuple[str, ...]:
    """British and American spellings, and irregular forms."""
    found = [pattern.sub(new, word) for pattern, new in _RULES] + _IRREGULAR.get(word, [])
    return tuple(each for each in dict.fromkeys(found) if each != word)


def splits(word: str) -> list[tuple[str, ...]]:
    """Between letters and digits, where it has both; else in two, at each place."""
    runs = tuple(re.findall(r"[0-9]+|[^0-9]+", word))
    if len(runs) > 1 or word.isdecimal():
        return [runs] * (len(runs) > 1)
    return [(word[:cut], word[cut:]) for cut in range(2, len(word) - 1)]


def phone_groupings(digits: str, is_known: Callable[[str], bool]) -> list[tuple[str, ...]]:
    """The ways to punctuate a number, with or without its country or trunk prefix."""

    def groupings(rest: str, room: int) -> Iterator[tuple[str, ...]]:
        if not rest:
            yield ()
        for size in range(2, len(rest) + 1) if room else ():
            if is_known(rest[:size]):
                yield from ((rest[:size], *more) for more in groupings(rest[size:], room - 1))

    plain = digits.lstrip("0")
    national = [plain[cut:] for cut in (1, 2, 3) if len(plain) > 10 and len(plain) - cut >= 9]
    numbers = dict.fromkeys([digits, plain, *national, *("0" + each for each in national)])
    long_enough = (number for number in numbers if len(number) in PHONE_DIGITS)
    return [each for number in long_enough for each in groupings(number, _MAX_GROUPS)]
