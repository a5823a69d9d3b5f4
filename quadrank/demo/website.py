"""A department, the builder of its website, and the HTML and PDF that it is made of.

Parameters named `html` are markup; all others are text.
"""

import re
import tomllib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from html import escape
from importlib.resources import files
from random import Random

import msgspec
from msgspec import Struct

UNIVERSITY = "Sample University"

_MENU = ("About", "Admissions", "Courses", "Research", "Facilities", "News")
_SMALL_WORDS = frozenset({"and", "in", "of"})


class Topic(Struct, frozen=True, array_like=True):
    name: str
    theme: str  # topics with one theme link to each other, across departments
    question: str  # completes "asks ..."


class Department(Struct, frozen=True):
    name: str
    code: str  # of its courses
    colour: str
    building: str
    host: int  # its port, counted from the campus's first
    facilities: tuple[str, ...]
    topics: tuple[Topic, ...]
    folder: str = "/"
    sitemap: bool = False


DEPARTMENTS = msgspec.convert(
    tomllib.loads(files(__package__).joinpath("departments.toml").read_text("utf-8"))["department"],
    tuple[Department, ...],
)
HOST_COUNT = len({department.host for department in DEPARTMENTS})


@dataclass(frozen=True)
class Resource:
    """What a server answers for one path."""

    body: bytes = b""
    status: int = 200
    content_type: str = "text/html; charset=utf-8"
    headers: tuple[tuple[str, str], ...] = ()


@dataclass
class Website:
    """Its methods take paths below the department's folder, such as `news/`."""

    department: Department
    origin: str
    random: Random
    resources: dict[str, Resource] = field(default_factory=dict)  # by path from the host's top

    def path(self, path: str) -> str:
        return self.department.folder + path

    def url(self, path: str) -> str:
        return self.origin + self.path(path)

    def link(self, path: str, label: str) -> str:
        return link(self.path(path), label)

    def add(self, path: str, resource: Resource) -> None:
        self.resources[self.path(path)] = resource

    def add_page(self, path: str, title: str, *html: str, head_html: str = "") -> None:
        """A page with the department's menu and footer."""
        name = f"Department of {self.department.name}"
        menu = " ".join(self.link(f"{label.lower()}/", label) for label in _MENU)
        footer = paragraph(
            f"{name}, {self.department.building}, {UNIVERSITY}.", self.link("contact/", "Contact")
        )
        body = (
            f"<header>{self.link('', name)}\n<nav>{menu}</nav></header>\n"
            f"{_main(title, html)}<footer>{footer}</footer>\n"
        )
        self.add(path, Resource(self._document(title, body, head_html)))

    def add_bare_page(
        self,
        path: str,
        title: str,
        *html: str,
        head_html: str = "",
        headers: tuple[tuple[str, str], ...] = (),
    ) -> None:
        """A page with no links but those in `html`."""
        body = self._document(title, _main(title, html), head_html)
        self.add(path, Resource(body, headers=headers))

    def add_pdf(self, path: str, *lines: str) -> None:
        content = one_page_pdf([*lines, f"Department of {self.department.name}, {UNIVERSITY}"])
        self.add(path, Resource(content, content_type="application/pdf"))

    def extend_page(self, path: str, html: str) -> None:
        """Adds to the end of a page's own text."""
        body = self.resources[self.path(path)].body
        self.add(path, Resource(body.replace(b"</main>", f"{html}</main>".encode())))

    def _document(self, title: str, body_html: str, head_html: str) -> bytes:
        name = self.department.name
        full_title = title if name in title else f"{title} | {name}"
        return document(full_title, self.department.colour, body_html, head_html).encode()


def _main(title: str, html: tuple[str, ...]) -> str:
    return f"<main>\n<h1>{escape(title)}</h1>\n{''.join(html)}</main>\n"


def slug(name: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")


def title_case(name: str) -> str:
    return " ".join(w if w in _SMALL_WORDS else w[0].upper() + w[1:] for w in name.split())


def link(href: str, label: str) -> str:
    return f'<a href="{escape(href)}">{escape(label)}</a>'


def paragraph(*html: str) -> str:
    return f"<p>{' '.join(html)}</p>\n"


def section(heading: str, *html: str) -> str:
    return f"<h2>{escape(heading)}</h2>\n{''.join(html)}"


def bullets(html: Iterable[str]) -> str:
    return "<ul>\n" + "".join(f"<li>{item}</li>\n" for item in html) + "</ul>\n"


def document(title: str, colour: str, body_html: str, head_html: str = "") -> str:
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{escape(title)}</title>
{head_html}<style>
body {{ margin: 0; font: 17px/1.6 system-ui, sans-serif; color: #222; background: #fdfcfa }}
header, main, footer {{ padding: 1.2rem max(1.2rem, 50% - 23rem) }}
header {{ background: {colour}; color: #fff }}
header a {{ color: #fff; margin-right: 1.1rem; text-decoration: none; display: inline-block }}
header > a {{ font: 600 1.5rem/1.8 Georgia, serif }}
h1, h2 {{ font-family: Georgia, serif; line-height: 1.25 }}
a {{ color: {colour} }}
footer {{ border-top: 1px solid #ddd; color: #555; font-size: .9rem }}
</style>
</head>
<body>
{body_html}</body>
</html>
"""


def one_page_pdf(lines: Sequence[str]) -> bytes:
    """`lines` must be ASCII. The first is the heading."""
    escaped = (re.sub(r"[\\()]", r"\\\g<0>", line) for line in lines)
    shown = " ".join(f"({line}) ' /F1 14 Tf" for line in escaped)
    drawing = f"BT /F1 18 Tf 22 TL 72 770 Td {shown} ET"
    objects = (
        "<< /Type /Catalog /Pages 2 0 R >>",
        "<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
        "<< /Type /Page /Parent 2 0 R /MediaBox [0 0 595 842] /Contents 4 0 R"
        " /Resources << /Font << /F1 5 0 R >> >> >>",
        f"<< /Length {len(drawing)} >>\nstream\n{drawing}\nendstream",
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>",
    )
    size = len(objects) + 1
    body, table = "%PDF-1.4\n", f"xref\n0 {size}\n0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{content}\nendobj\n"
    trailer = f"trailer\n<< /Size {size} /Root 1 0 R >>\nstartxref\n{len(body)}\n%%EOF\n"
    return (body + table + trailer).encode("ascii")
