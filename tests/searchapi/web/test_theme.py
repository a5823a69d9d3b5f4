import random

import pytest

from searchapi.web.theme import DARK_BACKGROUND, LIGHT_BACKGROUND, accents, contrast


@pytest.mark.parametrize(
    ("one", "other", "known"),
    [("#000000", "#ffffff", 21), ("#767676", "#ffffff", 4.54), ("#ffffff", "#0000ff", 8.59)],
)
def test_contrast_is_wcags(one, other, known):
    assert contrast(one, other) == pytest.approx(known, abs=0.005)


def test_any_colour_can_be_read_on_both_pages():
    chance = random.Random(1)
    colours = ["#000000", "#ffffff", "#ffff00", "#0000ff", "#808080", ""]
    colours += [f"#{chance.randrange(1 << 24):06x}" for _ in range(200)]
    for colour in colours:
        light, dark = accents(colour)
        assert contrast(light, LIGHT_BACKGROUND) >= 4.5, colour
        assert contrast(dark, DARK_BACKGROUND) >= 4.5, colour


def test_a_readable_colour_is_left_alone():
    assert accents("#8c1515")[0] == "#8c1515"
    assert accents("#ffcc00")[1] == "#ffcc00"
