"""The extraction of one HTML page: decode, parse, then read links and text."""

from collections import defaultdict
from typing import NamedTuple

from msgspec.structs import replace
from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser, LexborNode

from crawler.extraction.dating import marked_up_date, stated_date
from crawler.extraction.decoding import to_utf8
from crawler.extraction.descriptions import Declarations, read_declarations, read_descriptions
from crawler.extraction.directives import robots_directives
from crawler.extraction.headers import NO_HEADERS, Headers, content_type
from crawler.extraction.links import HrefResolver, Run, read_links
from crawler.extraction.markup import MarkupReader
from crawler.extraction.menus import condense, has_every_stand_in
from crawler.extraction.metadata import parse_language
from crawler.extraction.options import DEFAULT_OPTIONS, ExtractOptions
from crawler.extraction.redirects import client_redirects, soonest
from crawler.extraction.references import read_ids, read_resources
from crawler.extraction.relations import read_relations, with_feeds, with_relations
from crawler.extraction.sections import MAX_SECTIONS
from crawler.extraction.shells import is_shell
from crawler.extraction.sniffing import is_xhtml
from crawler.extraction.survey import survey_elements
from crawler.extraction.tags import HEADINGS, Tags, check_tag_count, names
from crawler.extraction.text import collapse, ignored_elements, read_text, read_title
from crawler.extraction.visible import attach_shadow_roots, correct_tree, ruby_readings
from crawler.extraction.xhtml import as_html
from webcore.records import Markup, Page, References

# Elements whose content a browser does not render.
_NOT_RENDERED = names(
    "script style title noembed noframes datalist rp desc metadata annotation annotation-xml"
)
# Elements that separate words without starting a block.
_SPACED = names("br img input button select textarea iframe embed object audio video svg text")
_OF_INTEREST = _NOT_RENDERED | _SPACED | HEADINGS | names("meta base frame")
_LINKING = names("a area frame iframe")
_ANCHORS = {"a": "a:not([href])", "dt": "dt[id]"}
_LANGUAGE_METAS = ("content-language", "dc.language", "dcterms.language", "language")


class ExtractedPage(NamedTuple):
    page: Page
    redirect: str | None  # where the page at once sends the browser
    redirect_kind: str  # "refresh" or "script"; empty without a redirect
    noindex: bool
    needs_scripts: bool  # it looks empty without JavaScript
    markup: Markup | None
    references: References


def read_page(
    url: str, body: bytes, headers: Headers = NO_HEADERS, options: ExtractOptions = DEFAULT_OPTIONS
) -> ExtractedPage:
    """Read the HTML at the canonical `url`. No bytes raise anything but `LimitExceeded`."""
    declared, refresh = content_type(headers), headers.get("Refresh", "")
    xml = is_xhtml(declared, body)
    source, encoding = to_utf8(body, declared, xml)
    tags, tree, runs = _scan_and_parse(as_html(source) if xml else source, options)
    hidden = attach_shadow_roots(tree, tags)
    found, anchors = _find_elements(tree, tags)
    metas = [meta.attributes for meta in found["meta"]]

    bases = (base.attrs.get("href") or "" for base in found["base"] if "href" in base.attrs)
    resolver = HrefResolver(url, next(bases, None), encoding)
    directives = robots_directives(metas, headers.getall("X-Robots-Tag", ()), options.agent)
    candidates = client_redirects(url, refresh, tree, metas, resolver)
    redirect = soonest(url, candidates) if candidates else None
    if redirect and "noscript" in tags.opened:
        # To a browser that runs scripts, what noscript holds is not markup.
        scripted = _parse(tree.raw_html, scripting=True)
        shown = [meta.attributes for meta in scripted.tags("meta")]
        redirect = soonest(url, client_redirects(url, refresh, scripted, shown, resolver))

    ids, resources = read_ids(tree, tags, runs), read_resources(tree, tags, found, resolver)
    title = read_title(found["title"])
    declarations = read_declarations(metas, found["script"])
    survey = survey_elements(tree, tags)
    ignored = ignored_elements(tree, options.ignore_selectors) + hidden
    ignored += correct_tree(tree, tags, survey)
    headings = _keep_rendered_text(found)
    for frame in (*found["frame"], *found["iframe"]):
        if "href" in frame.attrs:
            del frame.attrs["href"]  # only its src is a link
    links, fragments, unfollowed = read_links(
        url,
        _select(tree, _LINKING & tags.opened),
        runs,
        [each.target for each in candidates],
        resolver,
        follow="nofollow" not in directives,
        ids=ids,
    )
    relations = read_relations(url, tree, tags, headers.getall("Link", ()), resolver)
    canonical = "" if relations.canonical == url else relations.canonical
    references = References(
        sorted(ids), fragments, unfollowed, resources, canonical, "nofollow" in directives
    )
    if options.pagination:
        links = with_relations(links, relations, follow="nofollow" not in directives)
    if options.feeds and "nofollow" not in directives and tags.mentions(b" alternate "):
        links = with_feeds(links, tree, resolver)
    reader = MarkupReader(tree, tags, title) if options.markup else None
    date = marked_up_date(url, headers, declarations, tree, survey, title)
    text = read_text(tree, title, headings, anchors[:MAX_SECTIONS], ignored)
    if "rt" in tags.opened and (readings := collapse(ruby_readings(tree))):
        ended = [*text.sections, (len(text.blocks), "")] if text.sections else []
        text = replace(text, blocks=[*text.blocks, readings], sections=ended)
    images = tree.tags("img") if ignored and found["img"] else found["img"]  # those that are left
    text = replace(
        text,
        descriptions=read_descriptions(declarations, images, text),
        date=date or stated_date(url, headers, declarations, tree, text),
        language=_language(tree, declarations, headers),
    )
    page = Page(links, text)
    needs_scripts = is_shell(tree, tags, found["script"], text.blocks)
    target, kind = (redirect.target, redirect.kind) if redirect else (None, "")
    markup = reader.markup(page, relations.canonical) if reader else None
    noindex = "noindex" in directives
    return ExtractedPage(page, target, kind, noindex, needs_scripts, markup, references)


def _language(tree: LexborHTMLParser, declarations: Declarations, headers: Headers) -> str:
    """As in a browser, an attribute comes before a meta tag, and that before the header."""
    written: list[str | None] = []
    for element in (tree.body, tree.root):
        if element is not None and (attributes := element.attributes):
            written += (attributes.get("lang"), attributes.get("xml:lang"))
    written += map(declarations.metas.get, _LANGUAGE_METAS)
    written += headers.getall("Content-Language", ())
    written.append(declarations.metas.get("og:locale"))
    return next(filter(None, map(parse_language, filter(None, written))), "")


def _scan_and_parse(
    source: bytes, options: ExtractOptions
) -> tuple[Tags, LexborHTMLParser, list[Run]]:
    check_tag_count(source)
    # The config's selectors might pick any item of a menu.
    condensed, runs = (source, []) if options.ignore_selectors else condense(source)
    tags = Tags(condensed)
    tree = _parse(tags.with_block_breaks)
    if runs and not has_every_stand_in(tree, runs):
        tags = Tags(source)
        return tags, _parse(tags.with_block_breaks), []
    return tags, tree, runs


def _parse(source: bytes, scripting: bool = False) -> LexborHTMLParser:
    return LexborHTMLParser(source, options=LexborDocumentOptions.WO_EVENTS, scripting=scripting)


def _select(tree: LexborHTMLParser, wanted: frozenset[str]) -> list[LexborNode]:
    if len(wanted) == 1:
        return tree.tags(*wanted)  # the quicker walk
    return tree.css(",".join(wanted)) if wanted else []


def _find_elements(
    tree: LexborHTMLParser, tags: Tags
) -> tuple[dict[str | None, list[LexborNode]], list[LexborNode]]:
    """The elements of interest by name, and the anchors and definition terms that have a name."""
    found: defaultdict[str | None, list[LexborNode]] = defaultdict(list)
    selectors, anchors = list(_OF_INTEREST & tags.opened), []
    if tags.is_small:
        found.update(zip(selectors, map(tree.tags, selectors), strict=True))
        selectors = []
    if tags.mentions(b" id ") or tags.mentions(b" name "):
        selectors += [selector for name, selector in _ANCHORS.items() if name in tags.opened]
    for element in tree.css(",".join(selectors)) if selectors else ():
        if (tag := element.tag) not in _ANCHORS:
            found[tag].append(element)
            continue
        attributes = element.attributes
        is_named = attributes.get("id") or (tag == "a" and attributes.get("name"))
        if is_named and "href" not in attributes:
            anchors.append(element)
    return found, anchors


def _keep_rendered_text(found: dict[str | None, list[LexborNode]]) -> list[LexborNode]:
    """Reduce the tree to the text that a browser renders. Returns the headings."""
    headings = []
    for tag, elements in found.items():
        if tag in HEADINGS:
            headings += elements
        elif tag in _NOT_RENDERED:
            for element in elements:
                element.decompose(recursive=False)
        elif tag in _SPACED:
            for element in elements:
                element.insert_before(" ")
                element.insert_after(" ")
                if tag == "iframe" and (fallback := element.first_child):
                    fallback.decompose()
    return headings
