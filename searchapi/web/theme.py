"""A site's colour, made readable on the light and the dark page."""

import colorsys
from functools import lru_cache

DEFAULT_COLOUR = "#2456d6"
MIN_CONTRAST = 4.5  # WCAG AA for text
# Of the backgrounds in site.css that the accent is set on, the nearest to it in each scheme.
LIGHT_BACKGROUND = "#f2f4f7"
DARK_BACKGROUND = "#1f232a"
# Thin coloured text is harder to read on black than the formula says.
_DARK_CONTRAST = 6.5
_STEPS = 100


def contrast(one: str, other: str) -> float:
    darker, lighter = sorted((_luminance(one), _luminance(other)))
    return (lighter + 0.05) / (darker + 0.05)


@lru_cache(maxsize=16)
def accents(colour: str) -> tuple[str, str]:
    """For the light and the dark page: the nearest shade of `colour` that can be read there."""
    colour = colour or DEFAULT_COLOUR
    return (
        _shade(colour, LIGHT_BACKGROUND, MIN_CONTRAST, towards=0),
        _shade(colour, DARK_BACKGROUND, _DARK_CONTRAST, towards=1),
    )


def _shade(colour: str, background: str, wanted: float, towards: int) -> str:
    hue, lightness, saturation = colorsys.rgb_to_hls(*_channels(colour))
    levels = (lightness + (towards - lightness) * step / _STEPS for step in range(_STEPS + 1))
    shades = (_hex(colorsys.hls_to_rgb(hue, level, saturation)) for level in levels)
    return next(shade for shade in shades if contrast(shade, background) >= wanted)


def _channels(colour: str) -> list[float]:
    return [byte / 255 for byte in bytes.fromhex(colour.removeprefix("#"))]


def _hex(channels: tuple[float, float, float]) -> str:
    return "#" + bytes(round(channel * 255) for channel in channels).hex()


def _luminance(colour: str) -> float:
    red, green, blue = (
        channel / 12.92 if channel <= 0.04045 else ((channel + 0.055) / 1.055) ** 2.4
        for channel in _channels(colour)
    )
    return float(0.2126 * red + 0.7152 * green + 0.0722 * blue)
