from datetime import date

import pytest

from crawler.extraction.metadata import parse_date, parse_language


@pytest.mark.parametrize(
    "written",
    [
        "2024-03-05",
        " 2024-03-05T23:30:00-07:00",
        "2024/3/5",
        "20240305",
        "20240305T101500Z",
        "D:20240305101500+01'00'",
        "Tue, 05 Mar 2024 10:15:00 GMT",
        "Tue Mar  5 10:15:00 2024",
        "Tuesday, March 5th, 2024",
        "5 March 2024",
        "Mar. 5, 2024",
    ],
)
def test_the_spellings_of_one_day(written):
    assert parse_date(written) == "2024-03-05"


@pytest.mark.parametrize(
    "written",
    [
        "",
        "2024",
        "2024-03",
        "03/05/2024",
        "2024-02-30",
        "5 Marchen 2024",
        "1970-01-01T00:00:00Z",
        "1601-01-01",
        "0000-00-00",
        "2003120300",
        "PT5M",
        "٢٠٢٤-٠٣-٠٥",
        "2024-03-051",
    ],
)
def test_what_is_no_whole_plausible_day_gives_none(written):
    assert parse_date(written) == ""


def test_tomorrow_is_today_somewhere_but_no_later_day_is():
    assert parse_date("2024-03-06", date(2024, 3, 5)) == "2024-03-06"
    assert parse_date("2024-03-07", date(2024, 3, 5)) == ""


@pytest.mark.parametrize(
    ("tag", "language"),
    [
        ("en", "en"),
        (" EN-us ", "en"),
        ("pt_BR", "pt"),
        ("zh-Hant-TW", "zh"),
        ("haw", "haw"),
        ("eng", "en"),
        ("iw", "he"),
        ("en, de", ""),
        ("und", ""),
        ("x-none", ""),
        ("{{lang}}", ""),
    ],
)
def test_language_tags(tag, language):
    assert parse_language(tag) == language
