"""Files from other tools and from our own exports, through `import`."""

import csv

from tests.support.archives import answer, moved, page, warc

SITE = "https://www.example.edu"
HEADER = "Type,Source,Destination,Size (Bytes),Alt Text,Anchor,Status Code,Status,Follow,Target,Rel"


def test_a_link_report_gives_hyperlinks_with_their_text_and_status(quadrank):
    rows = [
        ("Hyperlink", "/", "/about", "About, us", 200, "true"),
        ("Hyperlink", "/", "/old", "Moved", 301, "true"),
        ("HTTP Redirect", "/old", "/new", "", 200, "true"),
        ("Hyperlink", "/about", "/gone", "Our\nhistory", 404, "true"),
        ("Hyperlink", "/about", "/ad", "Advert", 200, "false"),
        ("Image", "/", "/logo.png", "", 200, "true"),
        ("CSS", "/", "/site.css", "", 404, "true"),
        ("HTML Canonical", "/about", "/", "", 200, "true"),
    ]
    with (quadrank.folder / "all_inlinks.csv").open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_ALL)
        writer.writerow(HEADER.split(","))
        for kind, source, target, text, status, follow in rows:
            writer.writerow(
                [kind, SITE + source, SITE + target, 1, "", text, status, "", follow, "", ""]
            )
    assert quadrank.json("import", "all_inlinks.csv")["links_left_out"] == 1
    links = {
        (each["target"].removeprefix(SITE), each["anchor"])
        for each in quadrank.table("links", "--anchors")
    }
    assert links == {("/about", "About, us"), ("/new", "Moved")}
    audit = quadrank.json("audit")["domains"][0]
    assert "missing_titles" in audit["not_checked"] and audit["missing_titles"] == []
    [broken] = audit["broken_links"]
    assert (broken["url"], broken["reason"]) == (f"{SITE}/gone", "HTTP 404 Not Found")
    assert (
        quadrank.json("import", "all_inlinks.csv", "--columns", "Source,Destination")["links"] == 8
    )


def test_names_come_back_from_our_csv_as_they_were(quadrank):
    names = ["@ann", "'@bo", "=1+1", "-3", "'quoted'"]
    (quadrank.folder / "a.tsv").write_text("".join(f"{name}\thub\n" for name in names))
    first = quadrank.json("import", "a.tsv")["top"]
    (quadrank.folder / "b.csv").write_text(quadrank("export", "links").stdout)
    assert quadrank.json("import", "b.csv")["top"] == first
    assert {each["url"] for each in first} == {*names, "hub"}


def test_uncaptured_targets_are_counted_or_kept(quadrank):
    targets = ["/in", "/absent", "/gone", "/moved", "http://b.example/", "http://b.example/x.pdf"]
    records = {
        "/": page(*targets, "/absent", text="aardvark"),
        "/in": page(),
        "/gone": answer(status=404),
    }
    records["/moved"] = moved("http://c.example/")
    content = b"".join(warc(f"http://a.example{path}", each) for path, each in records.items())
    (quadrank.folder / "a.warc").write_bytes(content)
    assert "5 links left out, 83% of all" in quadrank("import", "a.warc").stderr
    for shards in (1, 3):
        report = quadrank.json("import", "a.warc", "--keep-uncaptured", "--shards", shards)
        assert (report["pages"], report["documents"], report["links"]) == (6, 1, 6)
        assert report["links_left_out"] == 0
    dead_ends = [url for each in quadrank.json("audit")["domains"] for url in each["dead_ends"]]
    assert dead_ends == ["http://a.example/in"]
    assert quadrank.json("search", "aardvark")["results"][0]["url"] == "http://a.example/"
