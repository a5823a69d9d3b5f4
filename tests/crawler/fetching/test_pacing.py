"""The pacer on a made-up clock."""

import heapq
import math
import random
from itertools import pairwise

import pytest

from crawler.pacing import MAX_SLOWDOWN, Pacer, retry_after


def simulate(make_pacer, latency, rng, requests=300, handover=0.0):
    """When each request reached the server, and the most that were in flight together."""
    pacer, now, ends, arrivals, peak = make_pacer(), 0.0, [], [], 0
    offset = 0.0  # of the holder's clock from the server's
    while len(arrivals) < requests:
        wait = pacer.wait(now + offset)
        if rng.random() < handover:
            while ends:
                now = heapq.heappop(ends)
                pacer.end(now + offset)
            state, offset, pacer = pacer.state(now + offset), rng.uniform(-1e4, 1e4), make_pacer()
            pacer.restore(state, now + offset)
        elif ends and ends[0] <= now + wait:
            now = heapq.heappop(ends)
            pacer.end(now + offset)
        elif wait:
            now += wait + 1e-9
        else:
            pacer.start(now + offset)
            duration = latency()
            heapq.heappush(ends, now + duration)
            arrivals.append(now + duration * rng.random())
            peak = max(peak, len(ends))
    return sorted(arrivals), peak


@pytest.mark.parametrize("handover", [0, 0.1])
@pytest.mark.parametrize("rate", [1, 2, 5, 40])
def test_no_second_at_the_server_exceeds_the_rate_whatever_the_latency(rate, handover):
    rng = random.Random(rate)
    arrivals, peak = simulate(
        lambda: Pacer(rate, 4), lambda: rng.choice([0.001, 0.05, 0.9]), rng, handover=handover
    )
    assert min(late - early for early, late in zip(arrivals, arrivals[rate:], strict=False)) >= 1
    assert peak <= 4


@pytest.mark.parametrize("rate", [0.2, 2.5, 5, 100])
def test_a_quick_server_gets_nearly_the_whole_rate(rate):
    arrivals, _ = simulate(lambda: Pacer(rate, 4), lambda: 0.01, random.Random(0), 1000)
    assert 0.98 * rate < 999 / (arrivals[-1] - arrivals[0]) < 1.001 * rate


def test_without_a_rate_only_connections_hold_requests_back():
    pacer = Pacer(0, 2)
    pacer.start(0)
    assert pacer.wait(0) == 0
    pacer.start(0)
    assert pacer.wait(100) == math.inf
    pacer.end(100)
    assert pacer.wait(100) == 0


def test_crawl_delay_separates_requests_and_survives_a_handover():
    first = Pacer(5, 4)
    first.obey_crawl_delay(3)

    def informed():
        pacer = Pacer(5, 4)
        pacer.restore(first.state(0), -1e5)
        return pacer

    rng = random.Random(0)
    arrivals, peak = simulate(informed, rng.random, rng, handover=0.2)
    assert min(late - early for early, late in pairwise(arrivals)) >= 3
    assert peak == 1


def test_a_short_crawl_delay_does_not_raise_the_rate():
    pacer = Pacer(5, 4)
    pacer.obey_crawl_delay(0.01)
    pacer.start(0)
    pacer.end(0)
    assert pacer.wait(0) == pytest.approx(0.2)


def test_a_complaint_pauses_then_halves_the_pace_which_recovers():
    pacer = Pacer(5, 4)
    for _ in range(4):
        pacer.slow_down(0, 7)
    assert pacer.wait(0) == 7
    pacer.start(7)
    assert pacer.wait(7) == pytest.approx(0.4)
    for _ in range(10):
        pacer.recover()
    pacer.start(8)
    assert pacer.wait(8) == pytest.approx(0.2)


def test_slowdowns_are_bounded_and_travel_with_the_pause():
    pacer, successor = Pacer(0, 4), Pacer(0, 4)
    for minute in range(20):
        pacer.slow_down(minute * 60, 30)
    successor.restore(pacer.state(19 * 60 + 10), 5)
    assert successor.wait(5) == 20
    successor.start(25)
    assert successor.wait(25) == MAX_SLOWDOWN


@pytest.mark.parametrize(
    ("value", "seconds"),
    [
        ("120", 120),
        (" 0.5", 0.5),
        ("-3", 0),
        ("Mon, 01 Jan 2001 00:00:42 GMT", 42),
        ("Mon Jan  1 00:01:00 2001", 60),
        ("Sun, 31 Dec 2000 00:00:00 GMT", 0),
        *((junk, None) for junk in ("", "soon", "nan", "inf", "1 Jan 99999999999 00:00")),
    ],
)
def test_retry_after(value, seconds):
    assert retry_after(value, "Mon, 01 Jan 2001 00:00:00 GMT") == seconds
