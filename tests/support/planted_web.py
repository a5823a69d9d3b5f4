"""A random site with planted duplicates, near misses, errors and archives, and what each URL is."""

import random
from dataclasses import dataclass, field

from tests.support.webserver import Response

_SYLLABLES = ["ka", "lo", "mi", "ru", "se", "to", "vu", "ne", "da", "pi"]


@dataclass
class PlantedSite:
    pages: dict = field(default_factory=dict)
    originals: dict = field(default_factory=dict)  # by the path of each duplicate
    articles: dict = field(default_factory=dict)  # their titles, by path
    errors: list = field(default_factory=list)
    not_content: list = field(default_factory=list)
    unfetched: list = field(default_factory=list)


def planted_site(seed, size=25):
    rng, site = random.Random(seed), PlantedSite()
    has_landmarks = seed % 2 == 0

    def words(count):
        return " ".join("".join(rng.choices(_SYLLABLES, k=5)) for _ in range(count))

    footer = words(30)

    def page(title, content, head="", trail="", extra=""):
        nav, foot = ("nav", "footer") if has_landmarks else ("div", "div")
        return (
            f"<title>{title} | College</title>{head}"
            f"<{nav}><ul><li><a href=/>Home</a><li><a href=/news/>News</a></ul></{nav}>"
            f"<p class=breadcrumb>Home, {trail or title}</p>"
            f"<h1>{title}</h1>{content}{extra}<{foot}>{footer}</{foot}>"
        )

    def canonical(path):
        return f"<link rel=canonical href={path}>"

    contents = {}
    for number in range(size):
        path, title = f"/a/story{number}", words(3)
        paragraphs = [words(rng.randint(15, 40)) for _ in range(rng.randint(1, 3))]
        other = rng.randrange(size)
        content = "".join(f"<p>{p}" for p in paragraphs)
        content += f"<p>See <a href=/a/story{other}>this</a> {words(2)}.</p>"
        site.articles[path], contents[path] = title, paragraphs[0]
        site.pages[path] = page(title, content)
        form = f"<div id=respond><p>Reply to {words(1)}</div>"
        header = {"Link": f'<{path}>; rel="canonical"'}
        copies = {
            f"{path}/": page(title, content) + f"<!-- {words(1)} -->",
            f"{path}.php": page(title, content, trail=words(2)),
            path.upper(): page(title, content),
            f"{path}?ref=menu": page(title, content, extra=form),
            f"/node/{number}": page(title, content, canonical(path)),
            f"/s{number}": Response(page(title, content), headers=header),
            f"/a/old/story{number}": page(title, content, canonical("/")),
            f"{path}?print=1": f"<title>{title}</title><h1>{title}</h1>{content}<p>Print this page",
            f"{path}?replytocom={number}": None,
        }
        for copy in rng.sample(sorted(copies), rng.randint(0, 4)):
            site.originals[copy] = path
            if copies[copy]:
                site.pages[copy] = copies[copy]
            else:
                site.unfetched.append(copy)
        if rng.random() < 0.4:  # everything says that it is a copy, but one word differs
            near = rng.choice([f"{path}.html", f"{path}?id=2", f"/b/{number}"])
            changed = content.replace(paragraphs[-1], f"{paragraphs[-1]} {words(1)}")
            site.pages[near], site.articles[near] = page(title, changed, canonical(path)), title

    def teasers(paths):
        return "".join(
            f"<h2><a href={p}>{site.articles[p]}</a></h2><p>{contents[p][:90]} ..." for p in paths
        )

    for path in ("/tag/one/", "/2024/05/", "/news/page/2/"):
        site.pages[path] = page(words(1), teasers(rng.sample(sorted(contents), 4)))
    site.pages["/news/"] = page("News", teasers(rng.sample(sorted(contents), 5)))
    site.pages["/signin"] = page("Members", "<form>Name <input> Key <input type=password></form>")
    site.not_content += ["/tag/one/", "/2024/05/", "/news/page/2/", "/signin"]
    apology = words(20)  # in no known language
    site.pages["*"] = lambda request: page("Hoppla", f"<p>{apology} {request.path}")
    site.errors += ["/gone", "/a/removed.html"]

    linked = [path for path in (*site.pages, *site.errors, *site.unfetched) if path != "*"]
    rng.shuffle(linked)
    site.pages["/"] = page("Welcome", "".join(f'<a href="{path}">go</a> ' for path in linked))
    return site
