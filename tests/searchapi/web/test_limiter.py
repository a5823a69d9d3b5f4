"""The limit, against workers that answer one request after another in simulated time."""

from collections import deque
from contextlib import suppress

import pytest

from searchapi.web.errors import HTTPError
from searchapi.web.limiter import ConcurrencyLimiter

CAPACITY = 256
DEADLINE = 2.0


def waits(limiter, cost, clients, answers=3000):
    """How long each answer took, while `clients` keep asking and each answer costs `cost`."""
    queue, taken = deque(), []
    for step in range(answers + CAPACITY):
        with suppress(HTTPError):
            while len(queue) < clients and step < answers:
                queue.append((limiter.acquire(), step * cost))
        if queue:
            place, entered = queue.popleft()
            taken.append((step + 1) * cost - entered)
            limiter.release(place, taken[-1], DEADLINE)
    return taken


def test_a_crowd_that_can_be_answered_in_time_is_not_refused():
    limiter = ConcurrencyLimiter("search", CAPACITY)
    waits(limiter, cost=0.003, clients=CAPACITY)
    assert limiter.refused == 0


@pytest.mark.parametrize("cost", [0.005, 0.01, 0.025])
def test_under_overload_those_admitted_wait_half_the_deadline(cost):
    settled = waits(ConcurrencyLimiter("search", CAPACITY), cost, clients=1000)[1000:]
    assert min(settled) > 0.45 * DEADLINE and max(settled) < 0.55 * DEADLINE


def test_the_limit_has_a_floor_and_recovers():
    limiter = ConcurrencyLimiter("search", CAPACITY)
    waits(limiter, cost=1, clients=1000)
    assert limiter.limit == 32
    waits(limiter, cost=0.002, clients=1)
    assert (limiter.limit, limiter.in_flight) == (CAPACITY, 0)


def test_one_slow_query_closes_no_door():
    limiter = ConcurrencyLimiter("search", CAPACITY)
    limiter.release(limiter.acquire(), DEADLINE, DEADLINE)
    assert limiter.limit == CAPACITY
