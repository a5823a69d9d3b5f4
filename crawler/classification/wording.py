"""The phrases by which error pages, login forms and archives name themselves."""

import re
from enum import IntFlag


class Says(IntFlag):
    MISSING_IN_HEADING = 1  # a title or heading that is nothing but "Page not found"
    MISSING_IN_TEXT = 2  # a sentence that tells the visitor so
    DENIED = 4
    LOGIN = 8
    ARCHIVE = 16
    NEWS = 32
    LOADING = 64  # a placeholder for what a script will show


def _any_of(*phrases: str) -> re.Pattern[str]:
    return re.compile("|".join(phrases), re.IGNORECASE)


_NOT_FOUND = _any_of(
    r"(?:(?:the|this|that) )?(?:requested )?(?:(?:web ?)?page|file|document|article|content|object"
    r"|resource|url|item|file or directory)? ?(?:you requested )?(?:(?:was |is )?not found"
    r"|(?:can ?not|can t|could not|couldn t) be found|(?:does not|doesn t) exist(?: yet)?)",
    r"nothing (?:found|here)|no such page|(?:page|file) (?:is )?missing|missing page",
    r"we (?:can ?not|can t|could not|couldn t) find (?:that|this|the|your) page.*",
    r"this topic does not exist yet",
    r"(?:die )?(?:seite|datei|dokument|objekt)? ?(?:wurde )?(?:leider )?nicht gefunden",
    r"(?:la )?page (?:non trouvée|introuvable|inexistante|n existe pas)",
    r"p[áa]gina (?:no encontrada|não encontrada|non trovata|niet gevonden|no trobada)",
    r"sidan (?:hittades inte|kunde inte hittas)|siden (?:blev|ble) ikke fun[dn]et|sivua ei löy\w+",
    r"nie znaleziono strony|strona nie (?:została znaleziona|istnieje)|stránka nenalezena",
    r"sayfa bulunamadı|(?:страница не найдена|сторінку не знайдено)|الصفحة غير موجودة",
    r"(?:お探しの)?ページ[がは]見つかりません(?:でした)?|页面(?:不存在|未找到)|找不到(?:页面|網頁|网页)",
    r"페이지를 찾을 수 없습니다",
)
_ERROR_WORDS = re.compile(
    r"\b(?:404|410|error|fehler|erreur|errore|erro|fout|ошибка|http|oops|whoops|sorry|uh oh)\b",
    re.IGNORECASE,
)
_TELLS_VISITOR = _any_of(
    r"\b(?:(?:page|url|file|document|resource|content) (?:that )?you(?: \w+){1,6}"
    r"|requested (?:page|url|file|document|resource)(?: \w+){0,8}|th(?:is|at) page)"
    r" (?:(?:can ?not|can t|could not|couldn t) be found|(?:was|is) not found"
    r"|(?:does not|doesn t|no longer) exists?|(?:may|might) have been (?:re)?moved)",
    r"(?:can ?not|can t|could not|couldn t|unable to) find (?:the page|what) you",
    r"nothing was found at this location|link to a topic that doesn t exist",
    r"seite(?: \w+){0,6} (?:nicht gefunden|existiert (?:leider )?nicht)",
    r"page(?: \w+){0,6} (?:introuvable|n existe (?:pas|plus)|pas été trouvée)",
    r"p[áa]gina(?: \w+){0,6} (?:no existe|não existe|non esiste|bestaat niet|niet gevonden)",
)
_DENIED = _any_of(
    r"(?:40[13] )?(?:(?:access|permission) denied|forbidden|unauthori[sz]ed|login required)",
    r"permission error|zugriff verweigert|accès (?:refusé|interdit)|acceso denegado",
)
_LOGIN = _any_of(
    r"\b(?:(?:log|sign)[ -]?[io]n|authenticat\w+|anmeld\w+|einloggen|connexion|se connecter"
    r"|iniciar sesión|accedi|inloggen|logga in|zaloguj|вход|войти|sso)\b|ログイン|登录|로그인"
)
_ARCHIVE = _any_of(r"\b(?:archiv\w*|archief|arquivos?|tagged)\b|^(?:tag|year|month|day|author):")
_NEWS = _any_of(
    r"\b(?:news\w*|blog|posts|stories|announcements|events|aktuell\w*|nachrichten|actualités"
    r"|noticias|notizie|nieuws)\b"
)
_LOADING = _any_of(r"\bjavascript\b|\bloading\b")
_TITLE_SEPARATOR = re.compile(r" [-|:/\u2013\u2014·•«»\u2039\u203a<>]{1,2} |\|")
_PUNCTUATION = re.compile(r"[\W_]+")

PRINT_WORDS = _any_of(r"\b(?:print\w*|friendly|version|view|druck\w*|imprim\w*|stampa)\b")
# The lines that a print view adds.
PRINT_CONTROL = _any_of(
    r"^\W*(?:print(?:er|able)?(?:[ -](?:this|page|friendly|version|view|article))*"
    r"|(?:seite )?drucken|druck(?:ansicht|version)|imprim(?:er|ir)(?: \w+){0,2}"
    r"|close(?: window)?|back)\W*$",
    r"^(?:printed (?:from|on|by)|back to|return to|source(?: url)?:|retrieved from|published on) ",
)
# A pager, a hit counter or a server's clock: they change from one fetch of a page to the next.
COUNTER = _any_of(
    r"^(?:\W*(?:first|prev\w*|pages?|seite|zurück))*\W*(?:\d{1,3}\W+){2,}\d{1,3}\W+(?:next|weiter)\b",
    r"^(?:hits|views|zugriffe|visitors?(?: number)?): [\d,.]+$",
    r"^(?:this )?(?:page )?(?:was )?(?:generated|rendered|served) (?:in|at) \d",
    r"^this page has been (?:accessed|viewed|visited) [\d,.]+ times",
)


def title_parts(title: str) -> list[str]:
    """A title's parts, such as the page's name and the site's."""
    return [part.strip() for part in _TITLE_SEPARATOR.split(title)]


def is_news_section(name: str) -> bool:
    return bool(_NEWS.fullmatch(name))


def says(title: str, headings: list[str], text: str) -> Says:
    """`headings` and `text` are the first of the page's content."""
    found = Says(0)
    parts = title_parts(title)
    for name in (*parts, *headings):
        plain = _plain(name[:200])
        rest = _plain(_ERROR_WORDS.sub("", plain))
        if _NOT_FOUND.fullmatch(rest) or (not rest and "404" in plain):
            found |= Says.MISSING_IN_HEADING
        if _DENIED.fullmatch(rest):
            found |= Says.DENIED
    own_names = "\n".join([parts[0], *headings[:1]])
    for flag, pattern, place in (
        (Says.MISSING_IN_TEXT, _TELLS_VISITOR, _plain(text)),
        (Says.LOGIN, _LOGIN, f"{title}\n{own_names}"),
        (Says.ARCHIVE, _ARCHIVE, own_names),
        (Says.NEWS, _NEWS, own_names),
        (Says.LOADING, _LOADING, text),
    ):
        if pattern.search(place):
            found |= flag
    return found


def _plain(text: str) -> str:
    return _PUNCTUATION.sub(" ", text).strip()
