import csv
import io
import random

import pytest

from webcore.config import Site, read_sites
from webcore.errors import UsageError

A, B = "https://a.test/", "b.test/dept"


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "sites.csv").write_bytes(text.encode(encoding))
        return read_sites(tmp_path / "sites.csv")

    return read


@pytest.mark.parametrize(
    "text",
    [
        f"{A}\n{B}",
        f'# "our, sites\n\n  {A}  # one, with a comma\n#old.test\n{B} #two\n',
        f"{A} #one, two\n{B} #three, four\n",
        f'URL\n"{A}"\n"{B}"\n',
        f"Our departments, 2025\n- {A}\n- {B}\n",
        f"{A} {B}\n",
        f"{A},\n{B},\n",
        f"```\n{A}\n{B}\u200b\n```\n",
        f"url,notes\n{A},slow\n{B},new\n",
        f"Contact name,Website\nThe office,{A}\nThe library,{B}\n",
        f"1,{A},yes\n2,{B},yes\n",
    ],
)
def test_lists_without_names(read, text):
    assert read(text) == [Site(A), Site(B)]


@pytest.mark.parametrize(
    "text",
    [
        f"Art,{A}\nBio Lab,{B}\n",
        f"{A};Art\n{B};Bio Lab\n",
        f"{A} Art\n{B}   Bio Lab\n",
        f"Art: {A}\n{B} (Bio Lab)\n",
        f"sep=;\nName;URL\nArt;{A}\n;\nMuseum;\nBio Lab;{B}\nTotal: 3;\n",
        f"Websites,,\n,,\nNo.,Department,Home page\n1,Art,{A}\n2,Bio Lab,{B}\n",
        f"Source,https://export.test/\nname,url\nArt,{A}\nname,url\nBio Lab,{B}\n",
        f"#,Site,URL\n1,Art,{A}\n2,Bio Lab,{B}\n",
        f"Old link,Name,Root URL\nold.test,Art,{A}\nolder.test,Bio Lab,{B}\n",
        f'name,url,notes\nArt,{A},"see\nhttps://wiki.test/"\n"Bio\nLab",{B},\n',
        f"Nimi,Osoite\nArt,{A}\nBio Lab,{B}\n",
        f"| Name | URL |\n|---|---|\n| Art | {A} |\n| Bio Lab | {B} |\n",
    ],
)
def test_lists_with_names(read, text):
    assert read(text) == [Site(A, "Art"), Site(B, "Bio Lab")]


def test_only_some_rows_need_a_name(read):
    assert read(f"{A},Art\n{B}\nc.test\n") == [Site(A, "Art"), Site(B), Site("c.test")]


@pytest.mark.parametrize(
    "root",
    ["https://c.test/x?ids=1,2", "https://c.test/Computer Science/", "[::1]:8400", "u:p@c.test"],
)
def test_an_odd_root_in_a_plain_list_stays_whole(read, root):
    assert read(f"{root}\n{A}\n{B}\n") == [Site(root), Site(A), Site(B)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "lists no site"),
        ("name,url\n", "lists no site"),
        (f"{A}\n\nto be decided\n", 'line 3: "to be decided" is not'),
        (f"htps://a.test\n{B}\n", "line 1: .*htps://a.test"),
        (f"http:/a.test\n{B}\n", "line 1: .*http:/a.test"),
        (f"name,url\nArt,n/a\nBio,{B}\n", 'line 2: "n/a"'),
        (f"name,url\nArt, Design,{A}\nBio,{B}\n", 'line 2: "Design"'),
        (f"{A},https://c.test/\n", "several columns"),
        (f'{A},"Art\nhttps://b.test/,Bio\nhttps://c.test/,Chem\n', "line 1: .*quotes"),
        (f"name,url\nArt,{A} https://c.test/\n", "line 2: .*two addresses"),
        ("PK\x03\x04", "save it as CSV"),
    ],
)
def test_what_cannot_be_read_is_explained(read, text, message):
    with pytest.raises(UsageError, match=message):
        read(text)


@pytest.mark.parametrize("seed", range(150))
def test_any_layout_of_a_spreadsheet_reads_the_same(read, seed):
    rng = random.Random(seed)
    names = ["Géologie, Terre", 'The "Hub"', "Art; Design", "R&D", "Lab #2", "St. Mary's"]
    forms = ["https://s{}.test/", "s{}.test", "www.s{}.test/a/b", "http://127.0.0.{}:8400/"]
    sites = [
        Site(rng.choice(forms).format(n), name)
        for n, name in enumerate(rng.sample(names, rng.randint(2, 6)))
    ]
    columns = rng.sample(["Name", "URL", "Pages", "Contact"], 4)
    rows = [["Sites of the university"], []] * rng.randint(0, 1) + [columns] * rng.randint(0, 1)
    for site in sites:
        cells = {"Name": site.name, "URL": site.root, "Pages": "12.5", "Contact": "web@s.test"}
        rows += [[cells[column] for column in columns]] + [[""] * 4] * rng.randint(0, 1)
    file = io.StringIO()
    quoting = rng.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL])
    csv.writer(file, delimiter=rng.choice(",;\t"), quoting=quoting).writerows(rows)
    assert read(file.getvalue(), rng.choice(["utf-8-sig", "utf-16", "cp1252"])) == sites
