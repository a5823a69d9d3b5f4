"""TOML syntax errors in plain words. The line itself is never shown: it may hold a secret."""

import re

_PLACE = re.compile(r" \(at (?:line (\d+), column (\d+)|end of document)\)$")
_KEY = re.compile(r"\s*([A-Za-z_][\w-]*)\s*=")
_OPEN_QUOTE = re.compile(r"""(?:[^"'#]|"[^"]*"|'[^']*')*+'[^']*$""")
_CURLY_QUOTES = "“”„‘’«»"

# What the parser said, what the line looks like, and the advice; the first that fits is given.
_ADVICE = (
    (
        "Unescaped|hex value|Unicode scalar",
        r"\\",
        "a backslash in double quotes starts an escape; use single quotes, as in 'certs\\ca.pem'",
    ),
    (
        "twice|overwrite",
        r"^\s*\[\s*domain\s*\]",
        "each domain starts with [[domain]], in double brackets",
    ),
    ("twice|overwrite|mutate", r"^\s*\[", "this table is there already; merge the two"),
    (
        "overwrite",
        r"^\s*root\b",
        "this key is set twice; start each domain with a line [[domain]]",
    ),
    ("overwrite", "", "this key is set twice; remove one"),
    ("statement", "^```", "this line is Markdown, not TOML; remove it"),
    ("statement", r"^\s*(//|;)", "comments start with #"),
    ("statement|'='", r"^\s*(https?://|www\.)", 'write sites = ["URL", ...], or use --sites FILE'),
    ("statement|'='", r"^\s*(\{|-|[\w-]+\s*:)", "this is not TOML; write key = value"),
    ("Invalid value", r"=\s*#[0-9A-Fa-f]{3,6}\s*$", 'a colour needs quotes, as in "#1e4d2b"'),
    ("Invalid value", r"=\s*(#.*)?$", "the value is missing; fill it in or remove the line"),
    ("Invalid value", r"(?i)=\s*(true|false|yes|no|on|off)\s*(#|$)", "write true or false"),
    (
        "Invalid value|newline",
        r"=\s*(\d+(,\d+)+|\.\d+)\s*(#|$)",
        "write numbers as in 0.85 or 10000, with no comma",
    ),
    ("Invalid value|newline", r"""=\s*[^\s"'\[{]""", 'text needs quotes, as in key = "text"'),
    ("newline", r"""["']\s*,\s*["']""", 'a list needs brackets, as in ["a", "b"]'),
    (
        "Unclosed array|Invalid value",
        "",
        'a list has quotes, commas and a closing bracket, as in ["a", "b"]; check up to this line',
    ),
    (r"character '\\n'|Unterminated|Expected \"'", "", "a closing quote is missing"),
)


def explain_syntax_error(text: str, complaint: str) -> tuple[int, str]:
    """The line number and the advice for the parser's `complaint` about `text`."""
    lines = text.rstrip("\n").split("\n")
    place = _PLACE.search(complaint)
    number = min(int(place[1]), len(lines)) if place and place[1] else len(lines)
    if complaint.startswith('Expected "\'"'):  # the parser looked for it up to the file's end
        number = next((n for n, line in enumerate(lines, 1) if _OPEN_QUOTE.match(line)), number)
    line = lines[number - 1]
    column = int(place[2]) if place and place[2] else len(line)
    advice = _advice(_PLACE.sub("", complaint), line, line[column - 1 : column])
    key = _KEY.match(line)
    return number, f"{key[1]}: {advice}" if key else advice


def _advice(complaint: str, line: str, character: str) -> str:
    if character and not character.isprintable() and character != "\t":
        return f"there is an invisible character (U+{ord(character):04X}); type the line again"
    if any(quote in line for quote in _CURLY_QUOTES) and line.count('"') < 2:
        return 'curly quotes are not TOML; use straight ones (") and a plain-text editor'
    for said, looks, advice in _ADVICE:
        if re.search(said, complaint) and re.search(looks, line):
            return advice
    return f"this is not valid TOML ({complaint}); write key = value or [table]"
