"""What the forgiving match finds, kind by kind."""

import pytest

from tests.support.shards import Engine, name_of, page
from webcore.errors import UsageError

MENU = ("Admissions", "Library", "Call 555-0100")
TEXTS = {
    "admissions": "Our admissions office reads every application",
    "permit": "A parking permit costs money",
    "lots": "Parking lots close at night",
    "womens": "The Women's Center and children",
    "colour": "Colour printing, counselling and the organised programme",
    "theater": "The theater analyzes behavior",
    "password": "If you forgot it, reset the password",
    "smith": "Jane Smith teaches chemistry",
    "aid": "Financial aid and first aid",
    "it": "The IT desk gives help",
    "pronoun": "Who says it is of no help",
    "who": "Advice from the WHO",
    "course": "Pick a course",
    "may": "Will May builds compilers",
    "wifi": "Join the Wi-Fi by email",
    "phd": "A Ph.D. or an M.B.A. by e-mail",
    "childcare": "Childcare in room 204B",
    "care": "Child care in room 310 C, and the health care office",
    "obrien": "Ask O'Brien at (970) 491-5792",
    "oneill": "Ask ONeill at 9704911234 to login",
    "london": "Ring 020 7946 0958",
    "muller": "Herr Müller",
    "schroeder": "Frau Schroeder in the blue room",
    "persian": "کتابخانه مرکزی ۱۴۰۲",
    "korean": "장학금 신청 안내",
    "korean2": "기숙사생활",
    "chinese": "北京大学图书馆",
    "hall": "Rooms in the residence halls",
    "forms": "Download forms here",
    "years": "Budget 2023-2024",
    "apart": "Budget for 2023 and for 2024",
    "teh": "Professor Teh",
}


@pytest.fixture(scope="module")
def engine(tmp_path_factory):
    pages = [page(n, *MENU, text) for n, text in enumerate(TEXTS.values())]  # no words in URLs
    pages += [
        page("bursar", *MENU, "Bills go out in August", anchors=[("tuition", 2)]),
        page("photo", *MENU, "A picture", descriptions=["Graduates throw mortarboards"]),
        page("de", *MENU, "Die Bibliotheken der Hochschulen", language="de"),
        page("es", *MENU, "Las inscripciones abiertas", language="es"),
        page("ru", *MENU, "Новый университет", language="ru"),
    ]
    return Engine.of(tmp_path_factory.mktemp("forgiving"), pages, shards=2)


def label(result):
    name = name_of(result)
    return list(TEXTS)[int(name)] if name.isdecimal() else name


def found(engine, query, order="pagerank", **options):
    return [label(each) for each in engine.search(query, order, **options).results]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("admission", "admissions"),  # and not every page, for its menu
        ("parking permits", "permit"),
        ("womens centre", "womens"),
        ("woman's child", "womens"),
        ("color counseling organized programs", "colour"),
        ("theatre analysed behaviour", "theater"),
        ("bibliothek hochschule", "de"),
        ("inscripción abierta", "es"),
        ("новые университеты", "ru"),
        ("I forgot my password, how do I reset it?", "password"),
        ("Dr Smith", "smith"),
        ("parking permit chemistry", "permit"),
        ("IT help", "it"),
        ("WHO", "who"),
        ("course", "course"),
        ("first aid", "aid"),
        ("will may", "may"),
        ("wifi", "wifi"),
        ("wi fi", "wifi"),
        ("phd", "phd"),
        ("mba", "phd"),
        ("e-mail", "wifi phd"),
        ("email", "wifi phd"),
        ("child-care", "childcare care"),
        ("childcare", "childcare care"),
        ("healthcare", "care"),
        ("log in", "oneill"),
        ("obrien", "obrien"),
        ("O’Neill", "oneill"),
        ("204 B", "childcare"),
        ("310C", "care"),
        ("970.491.5792", "obrien"),
        ("9704915792", "obrien"),
        ("+1 970 491 5792", "obrien"),
        ("(970) 491-1234", "oneill"),
        ("+44 20 7946 0958", "london"),
        ("budget 2023 2024", "years apart"),
        ("mueller", "muller"),
        ("Schröder", "schroeder"),
        ("كتابخانه مركزي 1402", "persian"),
        ("장학금신청", "korean"),
        ("기숙사 생활", "korean2"),
        ("大学图书馆开放时间", "chinese"),
        ("tuition", "bursar"),
        ("bursar", "bursar"),
        ("mortarboard", "photo"),
        ('"first aid"', "aid"),
        ('"second aid"', ""),
        ('"parking permits"', ""),
        ('"mortarboards"', ""),
        ('"parking lots" permit', "lots"),
        ("parking -permit", "lots"),
        ("parking -permits", "permit lots"),
        ("aid -first", ""),
        ("permits OR compiler", "permit may"),
        ("chemi*", "smith"),
        ("parking site:elsewhere.edu", ""),
        ("zzzqqq", ""),
    ],
)
def test_what_is_found(engine, query, expected):
    answer = engine.search(query)
    assert (list(map(label, answer.results)), answer.corrected) == (expected.split(), None)


def test_a_word_that_only_the_template_has_is_still_found(engine):
    assert engine.search("555 0100").total == len(TEXTS) + 5


def test_relevance_order_keeps_pages_that_lack_a_word_and_names_it(engine):
    results = engine.search("how do parking permits zzzqqq", "relevance").results
    assert [(label(each), each.missing_words) for each in results] == [
        ("permit", ["zzzqqq"]),
        ("lots", ["permits", "zzzqqq"]),
    ]


def test_the_forms_that_matched_are_highlighted(engine):
    for query, words in {"permits": ["permit"], "wifi": ["Wi-Fi"], "mueller": ["Müller"]}.items():
        (result,) = engine.search(query).results
        assert [result.snippet[a:b] for a, b in result.matches] == words


@pytest.mark.parametrize(
    ("query", "corrected"),
    [
        ("finacial aid", "financial aid"),
        ("finacial zzzqqq -Lots", "financial zzzqqq -Lots"),
        ("cource", "course"),
        ("addmissions ofice", "admissions office"),
        ("teh", None),  # a name on the site
        ("dorms", None),  # spelt correctly, though `forms` is one letter away
        ('"finacial aid"', None),
    ],
)
def test_typos(engine, query, corrected):
    answer = engine.search(query)
    assert answer.corrected == corrected
    assert answer.results == engine.search(corrected or query, correct=False).results


def test_the_original_spelling_can_be_insisted_on(engine):
    answer = engine.search("finacial", correct=False)
    assert (answer.total, answer.corrected, answer.did_you_mean) == (0, None, "financial")
    assert engine.search("finacial site:example.edu/photo", correct=False).did_you_mean is None


def test_a_url_counts_once_for_a_word_that_is_also_in_the_menu(tmp_path):
    pages = [page(name, "Parking", f"n{n}") for n, name in enumerate(["parking", "visas", *"abcd"])]
    engine = Engine.of(tmp_path, pages)
    parking, visas = (
        engine.search(word, "relevance", explain=True).results[0].explanation["words"]
        for word in ("parking", "visas")
    )
    assert parking == pytest.approx(visas, rel=0.01)


def test_hidden_pages_lend_no_correction(engine, monkeypatch):
    assert engine.search("mortarbords").corrected == "mortarboards"
    monkeypatch.setitem(engine.settings, "hidden", ("http://example.edu/photo",))
    answer = engine.search("mortarbords")
    assert (answer.corrected, answer.did_you_mean) == (None, None)


@pytest.mark.parametrize(
    ("query", "expected"),
    [("dorms", "hall"), ("wireless", "wifi"), ("student loan", "aid"), ("ITS", "it")],
)
def test_synonyms_work_on_every_form(engine, monkeypatch, query, expected):
    groups = ("dorm", "residence hall"), ("wireless", "wifi"), ("student loans", "financial aid")
    monkeypatch.setitem(engine.settings, "synonyms", (*groups, ("ITS", "IT")))
    assert found(engine, query) == [expected]


def test_a_pasted_paragraph_is_searched_by_its_most_telling_words(engine):
    text = " ".join(TEXTS.values()) + " Jane Smith teaches chemistry." * 20
    assert len(text) > 1000
    assert found(engine, text, "relevance")[0] == "smith"
    with pytest.raises(UsageError, match="5,000 characters"):
        engine.search("word " * 1001)


def test_quotes_in_a_pasted_paragraph_give_way_only_if_no_page_has_them(engine):
    text = "She told us that {} and that Jane Smith teaches chemistry to all of the class"
    assert found(engine, text.format("“first aid”"), "relevance") == ["aid"]
    answer = engine.search(text.format("“nobody knows”"), "relevance")
    assert label(answer.results[0]) == "smith" and "without quotes" in answer.notice


def test_the_exact_match_sees_none_of_it(engine):
    for query in ("admission", "tuition", "mortarboards", "mueller", "cours*", "wifi"):
        assert found(engine, query, match="exact") == []


def test_suggestions_follow_other_forms_and_offer_real_stop_words(engine):
    assert engine.suggest("permits cos") == ["permits costs"]
    assert engine.suggest("how do i pick a cou") == ["how do i pick a course"]
