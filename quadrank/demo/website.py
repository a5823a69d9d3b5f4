"""One department's website while it is being written."""

from dataclasses import dataclass, field
from html import escape
from random import Random

from quadrank.demo.departments import Department
from quadrank.demo.markup import document, link, paragraph
from quadrank.demo.pdf import one_page_pdf

UNIVERSITY = "Sample University"

_MENU = ("About", "Admissions", "Courses", "Research", "Facilities", "News")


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
