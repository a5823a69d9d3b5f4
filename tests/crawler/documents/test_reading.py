import io
import random
import zipfile

import pytest
from multidict import CIMultiDict

from crawler.documents.sniffing import sniff_document
from crawler.extraction.content import Content, extract
from crawler.extraction.options import ExtractOptions
from crawler.extraction.pool import BlockingPool
from quadrank.demo.website import one_page_pdf
from tests.support.documents import PICTURE, SAVED, lines, pdf, repacked, sample
from webcore.documents import with_names
from webcore.records import Text

OPTIONS = ExtractOptions(documents=True)
BODY = ["An ordinary line of body text that runs on", "to the end of its sentence."]


def content(body, name="download?id=3", content_type="application/octet-stream"):
    return Content(f"http://a.test/{name}", 200, CIMultiDict({"Content-Type": content_type}), body)


def read(*arguments):
    visit, page = extract(content(*arguments), OPTIONS)
    return visit, page.text


def zipped(name):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr(name, "data")
    return file.getvalue()


EXPECTED = {
    "handbook": (
        "word",
        "Graduate Handbook für Physiker",
        "Students tend the garden near the café.",
    ),
    "fees": ("sheet", "Fee schedule", "Tuition 4250"),
    "talk": ("slides", "Open day", "Café tour"),
}


@pytest.mark.parametrize("name", SAVED)
@pytest.mark.parametrize("address", ["download?id=3", "wrong.txt"])
def test_each_format_is_read_by_its_bytes(name, address):
    stem, ending = name.split(".")
    kind, title, phrase = EXPECTED[stem]
    visit, text = read(sample(name), address, "text/html")
    assert (visit.outcome, visit.reason) == ("document", "")
    assert (text.type, text.title) == ("pdf" if ending == "pdf" else kind, title)
    assert any(phrase in block for block in text.blocks)
    assert ending == "pdf" or text.date == "2024-03-05"
    assert ending in ("doc", "xls", "ppt", "rtf") or text.language == "en"


@pytest.mark.parametrize("ending", ["docx", "odt"])
def test_notes_tables_boxes_and_headers_are_text(ending):
    _, text = read(sample(f"handbook.{ending}"))
    parts = {"Footnoted aside", "Tuition waived", "Boxed remark", "Letterhead of the registrar"}
    assert parts <= set(text.blocks)
    assert [text.blocks[n] for n in text.headings] == ["Residency rules"]


def test_a_pdf_has_paragraphs_pages_and_properties():
    first = lines((20, "Thesis rules"), *BODY, "", "Second paragraph", "goes on.", "• An item")
    info, catalog = "/CreationDate(D:20200102)/ModDate(D:20210304120000Z)", "/Lang(de-AT)"
    _, text = read(pdf(first, b"", lines("Last page"), info=info, catalog=catalog))
    blocks = ["Thesis rules", " ".join(BODY), "Second paragraph goes on.", "• An item", "Last page"]
    sections = [(0, "page=1"), (4, "page=3")]
    assert text == Text("Thesis rules", blocks, [0], [], sections, "pdf", "2021-03-04", "de")


def test_hyphens_at_line_ends_stay_only_in_compounds():
    broken = ("the regis-", "tration of part-", "time and non-", "EU students, a part-time job")
    _, text = read(pdf(lines(*broken)))
    assert text.blocks == ["the registration of part-time and non-EU students, a part-time job"]


def test_running_headers_are_kept_once():
    pages = [
        lines(
            "Handbook",
            "",
            f"Topic{n} starts.",
            "",
            *BODY,
            "",
            f"Room {n * n}",
            "",
            f"Page {n} of 5",
        )
        for n in range(1, 6)
    ]
    blocks = read(pdf(*pages))[1].blocks
    assert [each for each in blocks if each.startswith(("Hand", "Page"))] == [
        "Handbook",
        "Page 1 of 5",
    ]
    assert sum(each.startswith(("Topic", "Room")) for each in blocks) == 10


def test_accents_and_spaces_are_taken_from_the_glyphs_positions():
    accents = b"BT /F 10 Tf 50 700 Td [(M) -100 (\xa8) 440 (unchen cafe) 440 (\xb4)] TJ ET "
    tight = b"BT /F 10 Tf 50 600 Td [(a) -170 (matter) -115 (about)] TJ ET"
    assert read(pdf(accents + tight))[1].blocks == ["München café", "a matter about"]


@pytest.mark.parametrize(
    ("stated", "heading", "title"),
    [
        ("Parking rules", "Welcome", "Parking rules"),
        ("Microsoft Word - draft3.doc", "Parking rules", "Parking rules"),
        ("untitled", "Parking rules", "Parking rules"),
        ("PowerPoint Presentation", "Parking rules", "Parking rules"),
        ("thesis.dvi", "Table of Contents", ""),
        ("SKM_C55820031", "12345", ""),
        ("Microsoft Excel for beginners", "Welcome", "Microsoft Excel for beginners"),
    ],
)
def test_a_title_that_a_program_made_up_gives_way(stated, heading, title):
    assert read(pdf(lines((18, heading), *BODY), info=f"/Title({stated})"))[1].title == title


@pytest.mark.parametrize(
    ("name", "anchors", "title"),
    [
        ("a.pdf", [("Click here", 9), ("Fee waiver (PDF, 2 MB)", 2), ("waiver", 1)], "Fee waiver"),
        ("a.pdf", [("Leave_Request.pdf", 1)], "Leave Request"),
        ("travel_reimb-form%202025.xlsx", [("Download", 1)], "Travel reimb form 2025"),
        ("DirectDeposit.pdf", [("https://a.test/DirectDeposit.pdf", 1)], "Direct Deposit"),
        ("get.php?file=docs%2Fcampus-map.pdf&v=2", [], "Campus map"),
    ],
)
def test_the_last_resorts_for_a_title(name, anchors, title):
    assert with_names(Text(blocks=["x"]), f"http://a.test/{name}", anchors) == Text(title, ["x"])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_plain_text(encoding):
    body = "Café hours\r\n\r\nOpen from nine\r\nto five.\r\n \r\nWinter\r\n------\r\nClosed."
    _, text = read(body.encode(encoding), "README", "text/plain")
    blocks = ["Café hours", "Open from nine to five.", "Winter", "Closed."]
    assert text == Text("Café hours", blocks, [2], type="text")


@pytest.mark.parametrize(
    ("name", "declared", "body"),
    [
        ("a.pdf", "application/pdf", b"\x89PNG\r\n\x1a\n\0\0"),
        ("a.pdf", "application/pdf", b"<!DOCTYPE html><title>Not found</title>"),
        ("a.pdf", "text/html", b"<p>Save it as %PDF-1.4\n"),
        ("get", "application/zip", zipped("photos/1.jpg")),
        ("get", "text/plain", b"\0\1\2\3"),
        ("get", "application/javascript", b"let a = 1"),
        ("get", "video/mp4", b"\0\0\0 ftypisom"),
    ],
)
def test_what_is_no_document(name, declared, body):
    assert sniff_document(f"http://a.test/{name}", declared, body) is None


@pytest.mark.parametrize(
    ("name", "make", "reason"),
    [
        ("a.pdf", lambda: pdf(PICTURE + lines("Scanned by a phone"), PICTURE), "it is a scan"),
        ("a.pdf", lambda: sample("locked.pdf"), "it is encrypted"),
        ("a.docx", lambda: sample("locked.docx"), "it is encrypted"),
        ("a.pdf", lambda: sample("handbook.pdf")[:300], "it is damaged"),
        ("a.xlsx", lambda: sample("fees.xlsx")[:3000], "it is damaged"),
        ("a.ppt", lambda: bytes(range(256)), "it is damaged"),
        ("a.pdf", lambda: b"", "the file is empty"),
        ("a.pdf", lambda: pdf(b""), "it holds no text"),
    ],
)
def test_why_a_document_has_no_text(name, make, reason):
    visit, text = read(make(), name)
    assert (visit.outcome, text.blocks, visit.file_type) == ("document", [], text.type)
    assert visit.reason.startswith(reason)


def with_body(xml):
    def change(name, part):
        return part.replace(b"<w:body>", b"<w:body>" + xml) if name == "word/document.xml" else part

    return repacked(sample("handbook.docx"), change)


LIMITS = {
    "pages": (lambda: pdf(*[lines("word")] * 3001), "first 3,000 of 3,001 pages", True),
    "characters": (lambda: b"word " * 12_000_000, "only its beginning", True),
    "paragraphs": (lambda: b"word\n\n" * 200_001, "only its beginning", True),
    "unpacked": (lambda: with_body(b" " * (257 << 20)), "more than the limit of 256 MiB", False),
    "nesting": (lambda: with_body(b"<w:tbl><w:tr><w:tc>" * 100_000), "limit of its reader", False),
    "memory": (lambda: pdf(b"BT /F 1 Tf " + b"(a)Tj " * 9_000_000), "more memory", False),
}


@pytest.mark.parametrize("limit", LIMITS)
@pytest.mark.slow
def test_each_limit_under_the_pools_memory_cap(limit):
    make, reason, has_text = LIMITS[limit]
    with BlockingPool() as pool:
        visit, page = pool.extract(content(make(), "a.txt"), OPTIONS)
    assert reason in visit.reason
    assert (visit.outcome, bool(page and page.text.blocks)) == ("document", has_text)


def test_the_limit_on_time(monkeypatch):
    monkeypatch.setattr("crawler.extraction.content.DOCUMENT_SECONDS", 0.2)
    with BlockingPool() as pool:
        visit, _ = pool.extract(content(pdf(*[lines(*BODY * 30)] * 3000)), OPTIONS)
    assert (visit.outcome, visit.file_type) == ("document", "pdf")
    assert visit.reason.startswith("reading it took longer than the limit of 0.2 s")


def damaged(body, choose):
    body, at = bytearray(body), choose.randrange(len(body) or 1)
    match choose.randrange(4):
        case 0:
            del body[at:]
        case 1:
            del body[at : at + choose.randrange(200)]
        case 2:
            body[at : at + 16] = choose.choice([b"\xff", b"\0", b"9"]) * 16
        case 3:
            for _ in range(choose.choice([1, 30]) if body else 0):
                body[choose.randrange(len(body))] = choose.randrange(256)
    return bytes(body)


@pytest.mark.parametrize("name", SAVED)
def test_seeded_damage_gives_text_or_a_reason(name, rounds=40):
    choose, whole = random.Random(name), sample(name)

    def in_parts(_, part):
        return damaged(part, choose) if choose.random() < 0.3 else part

    with BlockingPool() as pool:
        for number in range(rounds):
            inside = whole.startswith(b"PK") and number % 2
            body = repacked(whole, in_parts) if inside else damaged(whole, choose)
            visit, page = pool.extract(content(body, name), OPTIONS)
            assert visit.outcome == "document" and visit.file_type
            assert not visit.reason.startswith("reading it"), (number, visit.reason)
            assert page.text.blocks or visit.reason
            assert all(block and block == " ".join(block.split()) for block in page.text.blocks)


def test_headers_give_the_date_and_language_that_a_file_does_not_state():
    sent = {"Last-Modified": "Tue, 05 Mar 2024 10:00:00 GMT", "Content-Language": "de-AT"}

    def found(name, body):
        text = extract(Content(f"http://a.test/{name}", 200, CIMultiDict(sent), body), OPTIONS)[
            1
        ].text
        return text.date, text.language

    assert found("a.txt", b"Fees") == ("2024-03-05", "de")
    assert found("get?id=3", pdf(lines(*BODY))) == ("", "de")
    stated = pdf(lines(*BODY), info="/ModDate(D:20200102)", catalog="/Lang(fr)")
    assert found("a.pdf", stated) == ("2020-01-02", "fr")


def test_a_pdf_of_the_demo_is_named_by_its_heading():
    assert read(one_page_pdf(["Student handbook", *BODY]))[1].title == "Student handbook"
