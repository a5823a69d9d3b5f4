"""Just enough of HTML's syntax to find tags in the source, in linear time, before it is parsed."""

import re

# Name and value. A quote that never closes runs to the end of the page, as it does in a browser.
_NAME = rb"[^\s/>][^\s/>=]*+"
_VALUE = rb""""[^"]*+"?+|'[^']*+'?+|[^\s>]*+"""

ATTRIBUTE = re.compile(rb"(%s)(?:\s*+=\s*+(%s))?+" % (_NAME, _VALUE))
# All that stands between a tag's name and its ">".
ATTRIBUTES = rb"(?:[\s/]++|%s(?:\s*+=\s*+(?:%s))?+)*+" % (_NAME, _VALUE)
TAG_NAME = rb"[A-Za-z][^\s/>]*+"
COMMENT = rb"<!--(?:-?>|(?s:.*?)(?:--!?>|\Z))"
BOGUS_COMMENT = rb"<(?:[!?]|/(?![A-Za-z]))[^>]*+"


def names(listing: str) -> frozenset[bytes]:
    return frozenset(listing.encode().split())


VOID = names(
    "area base basefont bgsound br col embed frame hr image img input keygen link meta param "
    "source track wbr"
)
# The parser reopens these in each new block for as long as they are not closed.
FORMATTING = names("a b big code em font i nobr s small strike strong tt u")
HEADINGS = names("h1 h2 h3 h4 h5 h6")
BLOCKS = HEADINGS | names(
    "address article aside blockquote caption center dd details dialog dir div dl dt fieldset "
    "figcaption figure footer form header hgroup hr legend li listing main menu nav ol optgroup "
    "option p plaintext pre search section summary table td th tr ul xmp"
)
