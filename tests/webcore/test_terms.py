import hashlib
import unicodedata

from hypothesis import given, settings
from hypothesis import strategies as st

from webcore.errors import UsageError
from webcore.messages.search import encode
from webcore.query.parser import parse
from webcore.terms.folding import fold, fold_with_origins
from webcore.terms.smart import SMART
from webcore.terms.tokeniser import chunks, plain_words, read_chunk, split_words

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=150)
TRICKY = "aZcC19 (=.-_@'’+#\"*:éÉßİ\u0301\u00ad\u00a0北京のｶﾞ한ﬁ½²Σς"
texts = st.text(TRICKY, max_size=24) | st.text(max_size=24)


def terms_of(pieces):
    terms, position = [], 0
    for piece in pieces:
        width, found = read_chunk(piece, SMART)
        terms += [(position + offset, term) for offset, term in found]
        position += width
    return sorted(terms)


def test_the_stop_list_is_smart_s():
    digest = hashlib.sha256("\n".join(sorted(SMART)).encode()).hexdigest()
    assert digest == "8b22cdb3811112c48c3fe2d9ad59d4852eeb6fc993d4584607318e1b41b27888"


@seeded
@given(texts)
def test_folding_twice_changes_nothing(text):
    assert fold(fold(text)) == fold(text)


@seeded
@given(texts)
def test_case_and_normal_form_do_not_matter(text):
    assert fold(unicodedata.normalize("NFD", text)) == fold(text) == fold(text.lower())


@seeded
@given(texts)
def test_words_and_gaps_make_up_the_text(text):
    words, gaps = split_words(fold(text))
    assert "".join(map(str.__add__, gaps, [*words, ""])) == fold(text)
    assert not any(character.isalnum() for gap in gaps for character in gap)


@seeded
@given(texts)
def test_reading_by_chunks_equals_reading_at_once(text):
    assert terms_of(chunks(text)) == terms_of([text.encode()])


@seeded
@given(texts)
def test_folded_characters_know_their_origins(text):
    text = unicodedata.normalize("NFC", text)
    folded, origins = fold_with_origins(text)
    assert len(origins) == len(folded) + 1
    assert list(origins) == sorted(origins)
    assert all(each in fold(text[at]) for each, at in zip(folded, origins, strict=False))


@seeded
@given(st.lists(st.sampled_from([*TRICKY, "OR", " OR ", "site:", "\0"]), max_size=20))
def test_any_query_can_be_understood_and_sent(pieces):
    try:
        query = parse("".join(pieces), SMART).query
    except UsageError:
        return
    assert encode(query)


@seeded
@given(st.text("aItTs9.-_@'+#:/& é", max_size=12))
def test_the_quick_way_with_plain_words_gives_the_same_terms(text):
    for piece, word in zip(chunks(text), plain_words(chunks(text), SMART), strict=True):
        assert not word or read_chunk(piece, SMART) == (1, [(0, word)])
