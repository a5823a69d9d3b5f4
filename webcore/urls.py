"""URL identity. `canonical` is the one place that makes a URL; the rest take its results."""

import re
from collections.abc import Mapping
from urllib.parse import quote

import ada_url
import webencodings

from webcore.errors import UsageError
from webcore.plaintext import printable

MAX_URL_LENGTH = 4096

# Endings that also name scripts or topics (.py, .pl, .js, .md) are left for the response to decide.
_DOCUMENT_KINDS = (
    "pdf ps eps dvi djvu doc docx docm dot dotx rtf odt ods odp odg wpd epub mobi chm",
    "xls xlsx xlsm xlsb ppt pptx pptm pps ppsx vsd vsdx",
    "txt csv tsv tex bib ics vcf xml rss json css ipynb npy npz mat h5 hdf5 parquet",
    "png jpg jpeg jpe gif bmp tif tiff svg svgz webp avif heic ico psd",
    "mp3 wav ogg oga flac aac m4a wma aif aiff mid midi ram",
    "mp4 m4v mov avi wmv mpg mpeg mkv webm ogv flv swf",
    "zip gz tgz bz2 tbz2 xz txz zst tar rar 7z hqx sit",
    "exe msi dmg iso deb rpm apk jar whl bin woff woff2 ttf otf eot",
)
DOCUMENT_ENDINGS = frozenset(" ".join(_DOCUMENT_KINDS).split())

INDEX_FILES = frozenset(
    f"{name}.{ending}"
    for name in ("index", "default")
    for ending in ("html", "htm", "shtml", "xhtml", "php", "cfm", "asp", "aspx", "jsp", "cgi")
)
# A wiki's File:Map.jpg in any language, a path behind a script, and the viewers of repositories.
_ABOUT_FILE = re.compile(
    r"/(?:[A-Za-z_]|%[89A-F][0-9A-F])+(?::|%3A)[^/]+$|/index\.php/(?!.*/)"
    r"|/(?:blob|_detail|browser|attachment/(?:wiki|ticket))/"
)
_DROPPED_PARAMETER = re.compile(
    r"(?:utm_[^=]*|fbclid|gclid|jsessionid|phpsessid|cfid|cftoken)(?:=|$)", re.IGNORECASE
)
_SESSION_SUFFIX = re.compile(r";(?:jsessionid|phpsessid)=[^/;?&]*", re.IGNORECASE)
# An escape, or a stray % that would turn into one if the escape after it were decoded.
_ESCAPE = re.compile(r"%[0-9A-Fa-f]{2}|%(?=[0-9A-Fa-f]?%(?:3[0-9]|[46][1-6]))")
_SURROGATE = re.compile("[\ud800-\udfff]")
_CHARACTER_REFERENCE = re.compile(rb"&#(\d+);")
_LEFT_TO_THE_PARSER = bytes(range(128)).replace(b"#", b"")
_QUERIES_IN_UTF8 = frozenset({"utf-8", "utf-16le", "utf-16be", "replacement"})
_TYPED_SCHEME = re.compile(r"[a-z][a-z0-9+.-]*:(?!\d+(?:[/?#]|$))", re.IGNORECASE)
# A path, an e-mail address, a scheme without its colon, or two schemes.
_MISTYPED = re.compile(r"/(?!/)|[^/:]*@|https?;?//|https?://https?:", re.IGNORECASE)
_TYPED_HOST = re.compile(r"(?:[\w-]+\.)*[\w-]+\.?(?::\d+)?|\[.*")
_TYPED_PADDING = " \t\r\n\xa0\u200b\u3000\ufeff"


def canonical(href: str, base: str | None = None, encoding: str = "utf-8") -> str | None:
    """The ASCII URL that `href` names on a page at `base`; None unless it is valid http(s).

    `encoding` is the page's, as a WHATWG label. A browser writes the query in it.
    """
    if not href.isascii():
        href = _encode_query(_SURROGATE.sub("\ufffd", href), encoding)
    try:
        url = ada_url.normalize_url(href) if base is None else ada_url.join_url(base, href)
    except ValueError:
        return None
    if not url.startswith(("http://", "https://")):
        return None
    url = url.partition("#")[0]
    if "@" in url:
        scheme, _, authority, rest = url.split("/", 3)
        url = f"{scheme}//{authority.rpartition('@')[2]}/{rest}"
    if "%" in url:
        url = _ESCAPE.sub(_respell_escape, url)
    if ";" in url:
        site = origin(url)
        rest, dropped = _SESSION_SUFFIX.subn("", url[len(site) :])
        if dropped:
            return canonical(site + rest)  # what is left of a segment may be ".."
    if "?" in url:
        url, _, query = url.partition("?")
        query = "&".join(pair for pair in query.split("&") if not _DROPPED_PARAMETER.match(pair))
        if query:
            return f"{url}?{query}"
    return url


def _respell_escape(found: re.Match[str]) -> str:
    escape = found[0]
    if escape == "%":
        return "%25"
    character = chr(int(escape[1:], 16))
    unreserved = character.isascii() and (character.isalnum() or character in "-._~")
    return character if unreserved else escape.upper()


def _encode_query(href: str, label: str) -> str:
    address, fragment_mark, _ = href.partition("#")
    before, mark, query = address.partition("?")
    encoding = webencodings.lookup(label) if mark else None
    if encoding is None or encoding.name in _QUERIES_IN_UTF8:
        return href
    raw = encoding.codec_info.encode(query, "xmlcharrefreplace")[0]
    raw = _CHARACTER_REFERENCE.sub(rb"%26%23\1%3B", raw)
    return f"{before}?{quote(raw, _LEFT_TO_THE_PARSER)}{fragment_mark}"


def typed_url(text: str) -> str:
    """What a user typed as a canonical URL. With no scheme it is http, or https on port 443."""
    typed = text.strip(_TYPED_PADDING)
    if _MISTYPED.match(typed):
        url = None
    elif _TYPED_SCHEME.match(typed):
        url = canonical(typed)
    else:
        url = canonical(f"http://{typed}")
        if url and origin(url).endswith(":443"):
            url = canonical(f"https://{typed}")
    if url is None or not _TYPED_HOST.fullmatch(url.split("/", 3)[2]):
        raise UsageError(
            f"'{printable(typed[:200])}' is not a web address; write it like https://example.edu/"
        )
    return url


def origin(url: str) -> str:
    """`scheme://host[:port]`."""
    return url[: url.index("/", 8)]


def path_of(url: str) -> str:
    """The path, without the query."""
    return url[url.index("/", 8) :].partition("?")[0]


def host_key(url: str) -> str:
    """The host without `www.`, and its explicit port."""
    return url.split("/", 3)[2].removeprefix("www.")


def document_key(url: str) -> str:
    """Equal for URLs that differ only in scheme or `www.`."""
    return url.partition("://")[2].removeprefix("www.")


def twin_key(url: str) -> str:
    """Equal for URLs that differ only in scheme, `www.`, query or a closing index file."""
    key = url.partition("?")[0].partition("://")[2].removeprefix("www.")
    folder, _, name = key.rpartition("/")
    return folder + "/" if name.lower() in INDEX_FILES else key


def spellings(url: str) -> tuple[list[str], list[str]]:
    """Beginnings and endings that spell `url` with any scheme, `www.` and closing index file."""
    stem, query = twin_key(url).rstrip("/"), "".join(url.partition("?")[1:])
    starts = [start + stem for start in ("https://", "https://www.", "http://", "http://www.")]
    names = (f"/{each}" for name in INDEX_FILES for each in (name, name.capitalize()))
    return starts, [ending + query for ending in ("", "/", *names)]


def is_document(url: str, unless_about_file: bool = False) -> bool:
    """Whether the path has an ending that is known not to be HTML.

    `unless_about_file` leaves it to the response where the path may name a page about a file.
    """
    place = url.partition("?")[0]
    if place.rpartition(".")[2].lower() not in DOCUMENT_ENDINGS:
        return False
    return not (unless_about_file and _ABOUT_FILE.search(path_of(place)))


def naming_order(url: str) -> tuple[bool, int, str]:
    """The sort key that picks among duplicates: https first, then the shortest, then by text."""
    return url[4] != "s", len(url), url


def representatives(digests: Mapping[str, object]) -> dict[str, str]:
    """The URL that stands for each URL and its duplicates, given their bodies' digests.

    Pages are duplicates if digest and `twin_key` agree. Documents have None, and `document_key`.
    """
    first: dict[tuple[str, object], str] = {}
    names = {}
    for url in sorted(digests, key=naming_order):
        key = document_key(url) if digests[url] is None else twin_key(url)
        names[url] = first.setdefault((key, digests[url]), url)
    return names
