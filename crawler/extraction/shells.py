"""Detection of an application shell: a page that is empty until its scripts have run."""

import re

from selectolax.lexbor import LexborHTMLParser

NEEDS_SCRIPTS = "it looks empty without JavaScript: set render = true in its [[domain]]"

_MAX_TEMPLATE = 3000  # characters of menus and footers around an empty mount point
_MAX_NOTICE = 200
_MOUNT_POINTS = (
    "main, [role=main], #root, #app, #__next, #__nuxt, #___gatsby, #q-app, #react-root, #svelte, "
    "app-root, [ng-view], [ui-view]"
)
_NON_TEXT = "img, svg, video, audio, canvas, iframe, frame, embed, object, input, textarea"
_WAITING = re.compile(r"(?:loading|please wait)\b.{0,30}", re.IGNORECASE)
_ASKS_FOR_SCRIPTS = re.compile(
    r"\b(?:enable|requires?|needs?|turn on|without)\b.{0,30}\bjavascript"
    r"|\bjavascript\b.{0,30}\b(?:enabled|required|disabled)",
    re.IGNORECASE,
)


def is_shell(tree: LexborHTMLParser, blocks: list[str]) -> bool:
    """Ask only of a page that has scripts, once the tree holds just what is shown."""
    if len(blocks) > _MAX_TEMPLATE or sum(map(len, blocks)) > _MAX_TEMPLATE or tree.body is None:
        return False
    own = [each for each in blocks if not _is_placeholder(each)]
    if not own and (blocks or tree.body.css_first(_NON_TEXT) is None):
        return True
    if len(own) < len(blocks) and sum(map(len, own)) <= _MAX_NOTICE:
        return True
    return any(
        _is_placeholder(" ".join(mount.text().split())) and mount.css_first(_NON_TEXT) is None
        for mount in tree.css(_MOUNT_POINTS)[:10]
    )


def _is_placeholder(text: str) -> bool:
    if len(text) > _MAX_NOTICE:
        return False
    return not text or bool(_WAITING.fullmatch(text) or _ASKS_FOR_SCRIPTS.search(text))
