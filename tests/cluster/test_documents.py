"""Documents and costly pages, through the real command."""

import sys

import pytest

from tests.support.documents import PICTURE, lines, pdf, sample
from tests.support.webserver import Response, Site, status


def file(body, content_type="application/octet-stream", **headers):
    return Response(body, content_type=content_type, headers=headers)


def links(**texts):
    return "".join(f"<a href='/{path}'>{text}</a> " for path, text in texts.items())


def found(quadrank, *words):
    results = quadrank.json("search", *words, "--match", "exact", status=None)["results"]
    return {each["url"].split("/", 3)[3]: each for each in results if each["type"] != "html"}


def test_documents_are_searched_and_fetched_again_only_if_changed(quadrank):
    secret = {"X-Robots-Tag": "noindex"}
    files = {
        "/rules.pdf": file(pdf(lines("Welcome."), lines("The viva lasts an hour."))),
        "/download?id=3": file(sample("fees.xlsx")),
        "/board_minutes.pdf": file(pdf(PICTURE)),
        "/huge.pdf": file(b"%PDF-1.4\n" + bytes(64 << 20)),
        "/busy.docx": status(500),
        "/private.pdf": file(pdf(lines("The viva is secret.")), **secret),
        "/barred.pdf": file(pdf(lines("The viva is barred."))),
        "/picture": file(b"\x89PNG\r\n\x1a\n" + bytes(5000), "image/png"),
        "/photo.jpg": file(b"\xff\xd8\xff"),
    }
    texts = {path[1:]: "Download" for path in [*files, "/gone.pdf"]}
    texts |= {"rules.pdf": "Exam rules (PDF)", "huge.pdf": "Viewbook", "busy.docx": "Leave form"}
    texts |= {
        "board_minutes.pdf": "Trustees in March",
        "picture": "Viewbook",
        "photo.jpg": "Viewbook",
    }
    robots = file("User-agent: *\nDisallow: /barred", "text/plain")
    with Site({"/": links(**texts), "/robots.txt": robots, **files}) as site:
        quadrank.configure("[crawl]\nretries = 0\n")
        quadrank("run", site.url())
        assert not [path for path in site.paths if path.endswith((".pdf", ".docx"))]
        assert not found(quadrank, "tuition")

        quadrank.configure("[crawl]\nretries = 0\ndocuments = true\n")
        report = quadrank("run", site.url()).stdout
        assert f"{site.url('/board_minutes.pdf')} (it is a scan" in report
        assert not {"/photo.jpg", "/barred.pdf"} & set(site.paths)

        site.pages["/download?id=3"] = status(500)
        quadrank("run", site.url())
        assert [each.status for each in site.log if each.path == "/rules.pdf"] == [200, 304]

    [(path, rules)] = found(quadrank, "viva").items()
    assert (path, rules["title"], rules["type"]) == ("rules.pdf", "Exam rules", "pdf")
    assert "The viva lasts an hour." in rules["snippet"]
    assert "rules.pdf#page=2" in quadrank("search", "viva").stdout
    assert list(found(quadrank, "tuition")) == ["download?id=3"]  # its last good version
    assert list(found(quadrank, "trustees", "minutes")) == ["board_minutes.pdf"]
    assert list(found(quadrank, "viewbook")) == ["huge.pdf"]
    assert found(quadrank, "leave")["busy.docx"]["type"] == "word"

    rows = {row["url"].split("/", 3)[3]: row for row in quadrank.table("urls")}
    assert (rows["gone.pdf"]["outcome"], rows["barred.pdf"]["outcome"]) == ("broken", "blocked")
    assert "HTTP 500" in rows["busy.docx"]["reason"]
    why = quadrank.json("why", site.url("/huge.pdf"))
    assert why["indexed"] and "larger than the limit of 64 MiB" in why["reason"]
    assert not quadrank.json("why", site.url("/picture"))["indexed"]


@pytest.mark.parametrize(
    ("limit", "fetched", "reason"),
    [("depth = 1", 0, "at depth 2"), ("max_pages = 4", 2, "cap of 4")],
)
def test_a_document_past_a_limit_is_a_node_but_is_not_fetched(quadrank, limit, fetched, reason):
    files = {f"/{n}.pdf": file(pdf(lines(f"Paper {n}"))) for n in range(5)}
    listing = links(**{path[1:]: "Paper" for path in files})
    with Site({"/": links(papers="Papers"), "/papers": listing, **files}) as site:
        quadrank.configure(f"[crawl]\ndocuments = true\n{limit}\n")
        quadrank("run", site.url(), status=None)
    assert sum(path in files for path in site.paths) == fetched
    rows = [row for row in quadrank.table("urls") if row["url"].endswith(".pdf")]
    assert [row["outcome"] for row in rows] == ["document"] * 5
    assert sum(reason in row["reason"] for row in rows) == 5 - fetched


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
def test_a_page_that_does_not_fit_in_memory_is_named_and_the_run_goes_on(quadrank):
    pages = {"/": links(big="Big", small="Small"), "/big": "<br>" * 999_000, "/small": "Tiny"}
    capped = ("sh", "-c", 'ulimit -v 650000; exec "$@"', "sh")
    with Site(pages) as site, quadrank.start("run", site.url(), prefix=capped) as run:
        assert run.wait(240) == 0, run.output
    assert f"{site.url('/big')} (reading it needed more memory" in run.output
    assert quadrank.json("search", "tiny")["total"] == 1
