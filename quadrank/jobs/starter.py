"""The job `init`: a short config to start from."""

import os
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

import tomli_w
from msgspec import Struct

from quadrank.jobs.options import DEFAULT_DATA, About, FilePath, SiteOptions
from quadrank.jobs.saved_options import DEFAULT_CONFIG
from webcore.config import Site, load_config, read_sites
from webcore.config.sites import root_key
from webcore.errors import UsageError
from webcore.files import make_folder, naming_failures
from webcore.settings import Domain
from webcore.validators import split_login

_TEMPLATE = """\
# Quadrank's config. The manual's page "Configuration" has every key.

# Defaults for a search that visitors use: forgiving of typos and word forms, with documents,
# and each page once. A key that you set wins over them.
preset = "site"
{sites}
[crawl]
# exclude = ["/calendar/"]      # neither fetched nor found
# rate = 5                      # requests a second to one host

[search]
# name = "Example University"   # heads the search page
# colour = "#1e4d2b"
# hidden = ["/drafts/"]         # never found, from the moment that you save
# synonyms = [["dorm", "residence hall"]]
# log_days = 90                 # how long visitors' queries are kept, with no address or cookie

# [alerts]
# urls = ["mailto://mail.example.edu?from=search@example.edu&to=web@example.edu"]
{domains}"""


@dataclass(kw_only=True)
class InitOptions(SiteOptions):
    config: Annotated[
        FilePath | None,
        About(
            "FILE",
            "The file to write.  [default: quadrank.toml]",
            short="-c",
            envvar="QUADRANK_CONFIG",
        ),
    ] = None
    roots: Annotated[Sequence[str], About("URL...", "The sites' roots.", positional=True)] = field(
        default=(), kw_only=False
    )


class StarterConfig(Struct, frozen=True):
    config: str
    preset: str
    sites: list[str]
    has_passwords: bool
    next: str  # the command to run


def init(options: InitOptions) -> StarterConfig:
    """Writes the config, unless its file exists. Contacts no site."""
    sites = [*map(Site, options.roots), *(read_sites(Path(options.sites)) if options.sites else ())]
    if not sites:
        raise UsageError("there is no site; give root URLs, as in: quadrank init www.example.edu")
    domains = load_config(None, sites).domains
    path, has_passwords = Path(options.config or DEFAULT_CONFIG), any(d.basic_auth for d in domains)
    _create(path, _text(sites, domains), 0o600 if has_passwords else 0o666)

    command = ["quadrank", "run", "--serve"]
    if path != DEFAULT_CONFIG or Path(options.data).exists():  # it may remember other sites
        command += ["-c", str(path)]
    if Path(options.data) != Path(DEFAULT_DATA):
        command += ["--data", str(options.data)]
    roots = [domain.root for domain in domains]
    return StarterConfig(str(path), "site", roots, has_passwords, shlex.join(command))


def _text(sites: Sequence[Site], domains: Sequence[Domain]) -> str:
    """A site gets a table of its own only if it was given a name."""
    named, with_login = set(), {}
    for site in sites:
        root, login = split_login(site.root)
        if site.name:
            named.add(root_key(root))
        if login:
            with_login[root_key(root)] = site.root
    plain, tables = [], ""
    for domain in domains:
        root = with_login.get(key := root_key(domain.root), domain.root)
        if key in named:
            tables += "\n[[domain]]\n" + tomli_w.dumps({"name": domain.name, "root": root})
        else:
            plain.append(root)
    listed = "\n# Where the crawl starts.\n" + tomli_w.dumps({"sites": plain}) if plain else ""
    return _TEMPLATE.format(sites=listed, domains=tables)


def _create(path: Path, text: str, mode: int) -> None:
    make_folder(path.parent)
    with naming_failures("write", path):
        try:
            descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
        except FileExistsError:
            advice = "edit it, or name another file with -c"
            raise UsageError(f"{path} exists, and is left as it is; {advice}") from None
        try:
            with os.fdopen(descriptor, "w", encoding="utf-8") as file:
                file.write(text)
        except OSError:
            path.unlink()
            raise
