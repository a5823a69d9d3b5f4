"""Readers of values that name a file, relative to the folder of the config."""

import os
import re
from pathlib import Path

from webcore.config.values import BadValueError, list_of, shown, text
from webcore.errors import UsageError
from webcore.textfiles import read_text

LOGO_ENDINGS = (".png", ".svg", ".jpg", ".jpeg", ".gif", ".webp", ".ico")

_WINDOWS_DRIVE = re.compile(r"[A-Za-z]:/")
_CERTIFICATE = re.compile(
    r"-----BEGIN CERTIFICATE-----[A-Za-z0-9+/=\s]+-----END CERTIFICATE-----", re.ASCII
)


def file_path(folder: Path, value: object) -> str:
    """The absolute path that `value` means. The file need not exist."""
    line = text(value).replace("\\", "/")
    if os.name != "nt" and _WINDOWS_DRIVE.match(line):
        raise BadValueError(
            "is on a Windows drive, which this system lacks; "
            "put the file beside the config and give just its name"
        )
    if "://" in line:
        raise BadValueError("must be a file, not a URL; save it beside the config")
    if line.startswith("-----BEGIN"):
        raise BadValueError("must be the name of a file, not its content")
    try:
        return os.path.normpath(folder / Path(line).expanduser())
    except RuntimeError:
        raise BadValueError("starts with an unknown home folder; give the full path") from None


def certificates(folder: Path, value: object) -> str:
    """The certificates of a PEM file. A private key beside them is left behind."""
    if value is False or value == "":
        return ""
    path = file_path(folder, value)
    advice = "convert it with: openssl x509 -inform der -in FILE -out ca.pem"
    if Path(path).suffix.lower() == ".der":
        raise BadValueError(f"must be a PEM file; {advice}")
    found = _CERTIFICATE.findall(_content(path))
    if not found:
        raise BadValueError(f"names {path}, which holds no PEM certificate; {advice}")
    return "\n".join(found) + "\n"


def logo(folder: Path, value: object) -> str:
    path = file_path(folder, value)
    if not path.lower().endswith(LOGO_ENDINGS):
        raise BadValueError(f"must be an image ({', '.join(LOGO_ENDINGS)}), not {shown(value)}")
    if not os.access(path, os.R_OK):
        raise BadValueError(f"names {path}, which is missing or unreadable; check the path")
    return path


def stop_words(folder: Path, value: object) -> tuple[str, ...] | None:
    """The words of a list or file, or None for the SMART list."""
    if isinstance(value, list):
        return _words(" ".join(list_of(text)(value)))
    choice = str(value).strip().lower()
    if choice in ("smart", "true"):
        return None
    if choice in ("none", "false", "off"):
        return ()
    if not isinstance(value, str) or not os.access(path := file_path(folder, value), os.F_OK):
        raise BadValueError(
            f'must be "smart", "none", a list of words or a file that exists, not {shown(value)}'
        )
    return _words(re.sub(r"(?m)(^|\s)#.*", "", _content(path)))


def _words(content: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(re.findall(r'[^\s,;"]+', content)))


def _content(path: str) -> str:
    try:
        return read_text(Path(path))
    except UsageError as error:
        raise BadValueError(f"is unusable: {error}") from None
