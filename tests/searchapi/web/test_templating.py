import pytest
from bs4 import BeautifulSoup
from hypothesis import given, settings
from hypothesis import strategies as st

from searchapi.web import templating


def test_matches_are_counted_in_code_points_before_escaping():
    assert templating.marked("😀<b> & cat", [(1, 4), (7, 10)]) == (
        "😀<mark>&lt;b&gt;</mark> &amp; <mark>cat</mark>"
    )


@settings(derandomize=True, deadline=None)
@given(
    st.text("<>&\"'/amk;é😀", max_size=20),
    st.lists(st.tuples(st.integers(0, 22), st.integers(0, 22)), max_size=4),
)
def test_marking_changes_no_text_and_marks_just_the_matches(text, matches):
    page = BeautifulSoup(f"<p>{templating.marked(text, matches)}</p>", "lxml")
    covered = [c for at, c in enumerate(text) if any(start <= at < end for start, end in matches)]
    assert page.p.get_text() == text
    assert {tag.name for tag in page.p.find_all()} <= {"mark"}
    assert "".join(mark.get_text() for mark in page.find_all("mark")) == "".join(covered)


@pytest.mark.parametrize("name", ["javascript:alert(1)", "data:text/html,x", "//a.test", "node 7"])
def test_only_web_addresses_become_links(name):
    assert not templating.is_web(name)
    assert templating.is_web("https://a.test/")


@pytest.mark.parametrize(
    ("value", "shown"),
    [(1, "1.00"), (0.013249, "0.0132"), (0.09999, "0.100"), (1.5e-7, "0.000000150"), (0, "0.00")],
)
def test_scores_have_three_digits_and_no_exponent(value, shown):
    assert templating.score(value) == shown
