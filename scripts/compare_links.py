"""Compare Quadrank's links with an independent reading by BeautifulSoup, lxml and urllib.

    python scripts/compare_links.py FOLDER BASE_URL

Reads each HTML file below FOLDER as if it were served at BASE_URL. Prints the differences by kind,
with examples, and exits with 1 if any is unexplained.
"""

import argparse
import re
import sys
import warnings
from collections import defaultdict
from pathlib import Path
from urllib.parse import quote, unquote, urljoin, urlsplit

from bs4 import BeautifulSoup
from bs4.filter import SoupStrainer
from multidict import CIMultiDict

from crawler.extraction import read_page

ADDRESS_OF = {"a": "href", "area": "href", "frame": "src", "iframe": "src"}
UNFOLLOWED = {"nofollow", "ugc", "sponsored"}
TRACKING = re.compile(r"(utm_\w*|fbclid|gclid|jsessionid|phpsessid|cfid|cftoken)(=|$)", re.I)
UNEXPLAINED = "unexplained"


def comparable(url: str) -> str | None:
    """A spelling that is looser than Quadrank's, and made without its code."""
    try:
        parts = urlsplit(url)
        port = parts.port
    except ValueError:
        return None
    if parts.scheme not in ("http", "https") or not parts.hostname:
        return None
    port = port or {"http": 80, "https": 443}[parts.scheme]
    query = "&".join(pair for pair in parts.query.split("&") if not TRACKING.match(pair))
    # urljoin leaves the dot segments of an absolute link in place.
    path = urljoin("/", parts.path) if "/../" in parts.path else parts.path
    return unquote(f"{parts.scheme}://{parts.hostname}:{port}/{path.removeprefix('/')}?{query}")


def reference_links(url: str, body: bytes) -> dict[tuple[str, bool], str]:
    """Each target and whether it is followed, with the href that named it."""
    soup = BeautifulSoup(body, "lxml", parse_only=SoupStrainer([*ADDRESS_OF, "base", "meta"]))
    base = soup.find("base", href=True)
    base_url = urljoin(url, str(base["href"])) if base else url
    robots = soup.find_all("meta", attrs={"name": re.compile("^robots$", re.I)})
    follow = not any(re.search("nofollow|none", str(tag.get("content")), re.I) for tag in robots)
    links = {}
    for tag in soup.find_all(list(ADDRESS_OF)):
        href = tag.get(ADDRESS_OF[tag.name])
        if not isinstance(href, str):
            continue
        try:
            target = comparable(urljoin(base_url, href.strip().replace("\\", "/")))
        except ValueError:
            continue
        if target and target != comparable(url):
            rel = {word.lower() for word in tag.get_attribute_list("rel") if word}
            links[target, follow and not rel & UNFOLLOWED] = href
    return {key: href for key, href in links.items() if key[1] or (key[0], True) not in links}


def differences(url: str, body: bytes) -> tuple[int, list[tuple[str, str]]]:
    """The number of links that both readers found, and the kind and target of each other one."""
    reading = read_page(url, body, CIMultiDict({"Content-Type": "text/html"}))
    links = reading.page.links
    ours = {(comparable(target), True): target for target in links.urls}
    ours |= {(comparable(target), False): target for target in links.unfollowed}
    theirs = reference_links(url, body)
    found = []
    for key in ours.keys() - theirs.keys():
        is_redirect = ours[key] == reading.redirect
        kind = f"the target of a {reading.redirect_kind}" if is_redirect else UNEXPLAINED
        found.append((f"only Quadrank: {kind}", ours[key]))
    for key in theirs.keys() - ours.keys():
        found.append((f"only the reference: {UNEXPLAINED}", theirs[key]))
    return len(ours.keys() & theirs.keys()), found


def is_page(path: Path) -> bool:
    return path.suffix in (".htm", ".html") and path.is_file()


def main() -> int:
    parser = argparse.ArgumentParser(description="Compare links with an independent reading.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("base_url")
    arguments = parser.parse_args()
    files = sorted(filter(is_page, arguments.folder.rglob("*.htm*")))
    if not files:
        parser.error(f"no HTML files below {arguments.folder}")
    warnings.simplefilter("ignore")  # BeautifulSoup remarks on every XHTML file
    agreed, examples = 0, defaultdict(list)
    for path in files:
        address = quote(path.relative_to(arguments.folder).as_posix())
        url = f"{arguments.base_url.rstrip('/')}/{address}"
        same, others = differences(url, path.read_bytes())
        agreed += same
        for kind, target in others:
            examples[kind].append(f"{url} -> {target!r}")
    print(f"{len(files):,} files, {agreed:,} links agree")
    for kind, lines in sorted(examples.items()):
        shown = lines if UNEXPLAINED in kind else lines[:3]
        print(f"{len(lines):,} {kind}", *shown, sep="\n    ")
    return int(any(UNEXPLAINED in kind for kind in examples))


if __name__ == "__main__":
    sys.exit(main())
