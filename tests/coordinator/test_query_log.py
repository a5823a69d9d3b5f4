"""Masking, and the counts beside a plain recount."""

import random
from collections import Counter

import pytest

from coordinator.query_counts import QueryTally
from webcore.query_log import click_line, logged, search_line


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("  Term\tDATES\n", "term dates"),
        ("grant OR Bursary", "grant OR bursary"),
        ("mail Jo.Bloggs+x@cs.example.edu please", "mail [email] please"),
        ("jo @example.edu", "[email]"),
        ("jo @ example.edu", "[email]"),
        ("ｊｏ＠example.edu", "[email]"),
        ("jo%40example.edu", "[email]"),
        ("4111,1111,1111,1111", "[number]"),
        ("coffee @ library", "coffee @ library"),
        ("student 20231234 marks", "student [number] marks"),
        ("s1234567", "s[number]"),
        ("+1 (970) 555-0123", "[number]"),
        ("4111 1111 1111 1111", "[number]"),
        ("123–45–6789", "[number]"),
        ("born 2004-09-30", "born [number]"),
        ("20192020", "[number]"),
        ("calendar 2025-2026", "calendar 2025-2026"),
        ("fees 2025/26 COMP10120 cs 101", "fees 2025/26 comp10120 cs 101"),
        ("a\x1b[2Jb", "a\ufffd[2jb"),
        ("x" * 197 + " 123456789", "x" * 197 + " [n"),
    ],
)
def test_what_is_logged_of_a_query(query, expected):
    assert logged(query) == expected


@pytest.mark.parametrize("seed", range(5))
def test_the_report_equals_a_recount(seed):
    rng, days = random.Random(seed), ["2030-01-01", "2030-01-02", "2030-01-03"]
    queries = [f"café {n}" for n in range(40)]
    searches = [
        (rng.choice(days[1:]), rng.choice(queries), rng.choice([0, 0, 3, 10])) for _ in range(300)
    ]
    clicks = [(day, query) for day, query, results in searches[:60] if results]
    tally = QueryTally(days)
    for day in days:
        tally.add(day, b"".join(search_line(q, n) for d, q, n in searches if d == day))
        tally.add(day, b"".join(click_line(q, "http://a.example/") for d, q in clicks if d == day))
    tally.add(days[0], b"torn\t1\n\0\0\0a\t1\t\n")

    def best(queries):
        return sorted(Counter(queries).items(), key=lambda each: (-each[1], each[0]))[:7]

    report, clicked = tally.report(7, []), Counter(query for _, query in clicks)
    top = [(query, n, clicked[query]) for query, n in best(q for _, q, _ in searches)]
    assert [(each.query, each.count, each.clicks) for each in report.top] == top
    assert [(e.query, e.count) for e in report.no_results] == best(
        q for _, q, n in searches if not n
    )
    unclicked = best(q for _, q, n in searches if n and q not in clicked)
    assert [(each.query, each.count) for each in report.no_clicks] == unclicked
    assert [each.searches for each in report.trend] == [
        sum(s[0] == d for s in searches) for d in days
    ]
    assert tally.damaged == 2
