"""The scheduler against a simulated host, on a simulated clock."""

import heapq
import math
import random
from itertools import count

import pytest

from crawler.scheduler import Action, Scheduler

WAIT = 60
url_of = "http://uni.test/{}".format


def simulate(rng, size, is_down, broken=(), cap=None):
    """Each URL's outcome (True for a page), the scheduler, and the time at which it all ended."""
    scheduler, now, running, order, outcomes = Scheduler(url_of, 4, cap, WAIT), 0.0, [], count(), {}
    scheduler.note_page("http://uni.test/")
    for number in range(size):
        scheduler.add(url_of(number), rng.randrange(3), number, True)
    while scheduler.waiting:
        for task in scheduler.take(now):
            ends = now + (task.action is not Action.ACCEPT) * rng.uniform(0.01, 0.3)
            heapq.heappush(running, (ends, next(order), task))
        if not scheduler.waiting:
            break
        if not running or scheduler.next_check() < running[0][0]:
            now = scheduler.next_check()
            assert now < math.inf, "URLs are waiting, and nothing will wake the scheduler"
            continue
        now, _, task = heapq.heappop(running)
        if task.action is Action.CHECK and is_down(now):
            scheduler.host_is_down(task, 0, now)
        elif task.action is Action.CHECK:
            scheduler.host_is_up(task, now)
        elif task.action is not Action.ACCEPT and (is_down(now) or task.item.number in broken):
            scheduler.hold(task, rng.choice([0, 500, 503]), now)
        else:
            assert task.item.number not in outcomes
            outcomes[task.item.number] = is_page = task.action is not Action.ACCEPT
            scheduler.finish(task, is_page, is_page)
    return outcomes, scheduler, now


@pytest.mark.parametrize("cap", [None, 25])
def test_outages_within_the_wait_lose_no_page(cap):
    for seed in range(200):
        rng = random.Random(seed)
        start, broken = rng.uniform(0, 1), set(rng.sample(range(60), rng.randrange(6)))
        end = start + rng.uniform(1, WAIT - 1)
        outcomes, scheduler, _ = simulate(rng, 60, lambda t, a=start, b=end: a < t < b, broken, cap)
        assert all(is_page != (n in broken) for n, is_page in outcomes.items()), seed
        assert (scheduler.pages, scheduler.unfetched) == (cap or 60 - len(broken), 0), seed
        assert len(outcomes) + scheduler.capped == 60


def test_a_host_that_stays_down_is_waited_for_once_and_all_that_is_left_is_counted():
    for seed in range(100):
        outcomes, scheduler, end = simulate(random.Random(seed), 60, lambda now: now > 1)
        assert scheduler.unfetched == 60 - sum(outcomes.values()) > 0
        assert WAIT < end < WAIT + 10


def test_urgent_urls_follow_the_root_in_the_order_of_their_numbers():
    scheduler = Scheduler(url_of, 10, None, 0)
    for number, (depth, urgent) in enumerate([(0, False), (1, False), (3, True), (1, True)]):
        scheduler.add(url_of(number), depth, number, True, urgent)
    assert [task.item.number for task in scheduler.take(0)] == [0, 2, 3, 1]
