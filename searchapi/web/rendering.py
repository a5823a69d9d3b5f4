"""The templates. Whatever they print is escaped, and freed of control characters."""

from functools import partial

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from starlette.requests import Request
from starlette.responses import Response

from searchapi.web import assets, display, navigation, reference
from searchapi.web.problems import Refusal
from searchapi.web.service import service_of
from webcore.plaintext import counted, printable


def _as_text(value: object) -> object:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


_templates = Environment(
    loader=PackageLoader("searchapi.web"),
    autoescape=True,
    auto_reload=False,
    finalize=_as_text,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.globals["navigation"] = navigation
_templates.tests["web"] = display.is_web
_templates.filters |= {
    each.__name__: each
    for each in (
        display.code_spans,
        counted,
        display.day,
        display.marked,
        display.multiple,
        display.score,
        display.sentence,
        display.short_url,
        reference.type_of,
    )
}


def render(
    request: Request, template: str, refusal: Refusal | None = None, **values: object
) -> Response:
    """A page that shows a refusal also has its status."""
    settings = service_of(request).settings()
    text = _templates.get_template(template).render(
        site=settings,
        static=partial(assets.static_url, settings),
        logo=assets.logo_url(settings),
        problem=refusal and refusal.problem,
        **values,
    )
    status, headers = (refusal.status, refusal.headers) if refusal else (200, None)
    is_page = template.endswith(".html")
    media_type = "text/html" if is_page else "application/opensearchdescription+xml"
    return Response(text, status, headers, media_type)
