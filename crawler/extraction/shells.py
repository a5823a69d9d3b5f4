"""Detection of an application shell: a page that is empty until its scripts have run."""

import re
from itertools import accumulate

from selectolax.lexbor import LexborHTMLParser, LexborNode

from crawler.extraction.redirects import runs
from crawler.extraction.tags import Tags, names
from crawler.extraction.text import collapse

NEEDS_SCRIPTS = "it looks empty without JavaScript: set render = true in its [[domain]]"

_MAX_TEMPLATE = 3000  # characters of menus and footers around an empty mount point
_MAX_NOTICE = 200
_MAX_MOUNTS = 5
_MOUNT_ELEMENTS = names("main app-root")
_MOUNT_IDS = {
    f'div[id="{name}"]': f" {name} ".encode()
    for name in ("root", "app", "__next", "__nuxt", "___gatsby", "q-app", "react-root", "svelte")
}
_NON_TEXT = "img, svg, video, audio, canvas, iframe, frame, embed, object, input, textarea"
_WAITING = re.compile(r"(?:loading|please wait)\b.{0,30}", re.IGNORECASE)
_ASKS_FOR_SCRIPTS = re.compile(
    r"\b(?:enable|requires?|needs?|turn on|without)\b.{0,30}\bjavascript"
    r"|\bjavascript\b.{0,30}\b(?:enabled|required|disabled)",
    re.IGNORECASE,
)


def is_shell(
    tree: LexborHTMLParser, tags: Tags, scripts: list[LexborNode], blocks: list[str]
) -> bool:
    """Ask once the tree holds just what is shown. `blocks` are its text."""
    if not scripts or any(length > _MAX_TEMPLATE for length in accumulate(map(len, blocks))):
        return False
    body = tree.body
    if body is None or not any(map(runs, scripts)):
        return False
    if not blocks and body.css_first(_NON_TEXT) is None:
        return True
    if sum(map(len, blocks)) <= 2 * _MAX_NOTICE and any(map(_is_placeholder, blocks)):
        return sum(len(each) for each in blocks if not _is_placeholder(each)) <= _MAX_NOTICE
    selector = ",".join(filter(None, (tags.selector(_MOUNT_IDS), *_MOUNT_ELEMENTS & tags.opened)))
    mounts = body.css(selector) if selector else []
    return any(
        _is_placeholder(collapse(mount.text_lexbor())) and mount.css_first(_NON_TEXT) is None
        for mount in mounts[:_MAX_MOUNTS]
    )


def _is_placeholder(text: str) -> bool:
    if len(text) > _MAX_NOTICE:
        return False
    return not text or bool(_WAITING.fullmatch(text) or _ASKS_FOR_SCRIPTS.search(text))
