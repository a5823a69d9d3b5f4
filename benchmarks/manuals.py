"""Eight manuals from Debian's packages, served by nginx as the departments of a campus."""

import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote, unquote

from benchmarks.measuring import running

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "quadrank-manuals"
PORT = 8410
# Each package, its folder below usr/share/doc, and the addresses by which the others link to it.
MANUALS = [
    ("python3.11-doc", "python3.11/html", r"docs\.python\.org/(3(\.\d+)?/)?"),
    ("sphinx-doc", "sphinx-doc/html", r"(www\.)?sphinx-doc\.org/(en/(master|stable)/)?"),
    ("sqlite3-doc", "sqlite3", r"(www\.)?sqlite\.org/(?!cgi|docsrc|forum|src)"),
    ("python-django-doc", "python-django-doc/html", r"docs\.djangoproject\.com/en/(dev|stable)/"),
    (
        "postgresql-doc-15",
        "postgresql-doc-15/html",
        r"www\.postgresql\.org/docs/(15|current)/(static/)?",
    ),
    ("python-scipy-doc", "python-scipy-doc/html", r"docs\.scipy\.org/doc/scipy/"),
    (
        "python-pandas-doc",
        "python-pandas-doc/html",
        r"pandas\.pydata\.org/(docs|pandas-docs/stable)/",
    ),
    ("python-dask-doc", "python-dask-doc/html", r"docs\.dask\.org/(en/(latest|stable)/)?"),
]
HOSTS = [f"127.0.1.{n}:{PORT}" for n in range(1, len(MANUALS) + 1)]
ROOTS = [f"http://{host}/" for host in HOSTS]
LARGEST = ROOTS[6]  # pandas


def _fetch():
    """Links from one manual to another are pointed at its local copy."""
    CACHE.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE.parent) as scratch:
        unpacked = Path(scratch, "unpacked")
        subprocess.run(["apt-get", "download", *(m[0] for m in MANUALS)], cwd=scratch, check=True)
        for package in Path(scratch).glob("*.deb"):
            subprocess.run(["dpkg-deb", "--extract", package, unpacked], check=True)
        spellings = [f"https?://{address}" for *_, address in MANUALS]
        spellings[0] += "|/usr/share/doc/python3-doc/html/"
        either = "|".join(f"(?P<m{n}>{spelling})" for n, spelling in enumerate(spellings))
        outward = re.compile(f'href="(?:{either})'.encode())

        def local(found):
            return f'href="{ROOTS[int(found.lastgroup[1:])]}'.encode()

        for page in unpacked.rglob("*.html"):
            if page.is_file() and not page.is_symlink():
                page.write_bytes(outward.sub(local, page.read_bytes()))
        (unpacked / "usr/share/doc").rename(CACHE)


@contextmanager
def served(scratch):
    """Yields the roots. The sites are links to the packages' files, so that pages can change."""
    if not all(map(shutil.which, ("nginx", "apt-get"))):
        sys.exit("this benchmark needs Debian 12, and: apt-get install nginx-light")
    if not CACHE.exists():
        _fetch()
    for _, folder, _ in MANUALS:
        shutil.copytree(
            CACHE / folder, scratch / "sites" / folder, copy_function=os.symlink, symlinks=True
        )
    sites = zip(HOSTS, MANUALS, strict=True)
    lines = [
        f"pid {scratch}/nginx.pid; error_log stderr notice; daemon off; master_process off;",
        "events {} http { access_log off; sendfile on; keepalive_requests 1000000;",
        "types { text/html html htm; } default_type application/octet-stream;",
        *(
            f"{kind}_temp_path {scratch};"
            for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        ),
        *(
            f'server {{ listen {host}; root "{scratch / "sites" / folder}"; }}'
            for host, (_, folder, _) in sites
        ),
        "}",
    ]
    (scratch / "nginx.conf").write_text("\n".join(lines))
    with running("nginx", "-e", "stderr", "-c", scratch / "nginx.conf", ready="getrlimit"):
        yield ROOTS


def append_to(scratch, url, html):
    """Change one served page for good. The package's file stays as it is."""
    root = next(root for root in ROOTS if url.startswith(root))
    page = scratch / "sites" / MANUALS[ROOTS.index(root)][1] / unquote(url.removeprefix(root))
    content = page.read_bytes()
    page.unlink()
    page.write_bytes(content + html.encode())


@contextmanager
def edited(scratch, share):
    """Meanwhile, this share of each served site's pages has a new sentence and a new link."""
    rng, originals = random.Random(0), {}
    for _, folder, _ in MANUALS:
        top = CACHE / folder
        pages = sorted(page for page in top.rglob("*.html") if not page.is_symlink())
        for page in rng.sample(pages, round(share * len(pages))):
            target = quote(rng.choice(pages).relative_to(top).as_posix())
            notice = f'<p>Notice {len(originals)}: please read <a href="/{target}">this page</a>.'
            copy = scratch / "sites" / page.relative_to(CACHE)
            copy.unlink()
            copy.write_bytes(page.read_bytes() + notice.encode())
            originals[copy] = page
    try:
        yield
    finally:
        for copy, page in originals.items():
            copy.unlink()
            copy.symlink_to(page)
