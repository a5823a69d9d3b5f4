import pytest

from searchapi.schema import MAX_OFFSET
from searchapi.web.navigation import (
    RESULTS_PER_PAGE,
    PageParameters,
    filters,
    last_page,
    link,
    pages_around,
)


def test_a_change_keeps_the_rest_and_returns_to_the_first_page():
    asked = PageParameters("a&b #c", "relevance", 3, ("x", "y"))
    assert link(asked, page=4) == "./?q=a%26b+%23c&domain=x&domain=y&order=relevance&page=4"
    assert link(asked, domain=()) == "./?q=a%26b+%23c&order=relevance"
    assert link(PageParameters()) == "./"


@pytest.mark.parametrize(
    ("page", "total", "shown"),
    [(1, 10, [1]), (1, 11, [1, 2]), (7, 200, [5, 6, 7, 8, 9]), (20, 200, [16, 17, 18, 19, 20])],
)
def test_page_links_surround_the_current_page(page, total, shown):
    assert list(pages_around(page, total)) == shown


def test_no_link_leads_past_the_largest_offset():
    assert (last_page(10**9) - 1) * RESULTS_PER_PAGE == MAX_OFFSET


def test_many_domains_fold_away_but_never_the_chosen_ones():
    counts = {f"d{number}": number for number in range(30)}
    in_view, folded = filters(counts, ("d0", "d2"))
    assert [each.matches for each in in_view] == [*range(29, 17, -1), 2, 0]
    assert [each.matches for each in folded] == [*range(17, 2, -1), 1]
