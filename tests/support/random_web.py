"""A random graph served as websites, and what a crawl of it must find, worked out plainly."""

import random
from collections import deque
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field

from tests.support.pagerank import scores_by_name
from tests.support.webserver import Site, delayed, redirect

WORDS = ["amber", "basalt", "cobalt", "dune", "ember", "fjord"]
_KINDS = ["page"] * 12 + ["redirect"] * 3 + ["document", "broken", "twin"]
_REDIRECTS = [
    lambda url: redirect(url, 301),
    lambda url: redirect(url, 307),
    lambda url: f'<meta http-equiv=refresh content="0; url={url}">',
    lambda url: f'<script>window.location = "{url}"</script>',
]


@dataclass
class Resource:
    kind: str
    target: str = ""  # of a redirect or a twin
    links: list[str] = field(default_factory=list)
    unfollowed: list[str] = field(default_factory=list)
    words: list[str] = field(default_factory=list)
    noindex: bool = False


class Web:
    """Each site is a domain, and the first also has a folder that is one."""

    def __init__(self, rng, sites, size, pause):
        self.sites = sites
        self.roots = [*(site.url() for site in sites), sites[0].url("/lab/")]
        self.resources = {root: Resource("page") for root in self.roots}
        for number in range(size):
            kind, home = rng.choice(_KINDS), rng.choice(self.roots)
            if kind == "twin":
                page = rng.choice([url for url, r in self.resources.items() if r.kind == "page"])
                self.resources[f"{page}?copy={number}"] = Resource(kind, page)
            else:
                ending = ".pdf" if kind == "document" else rng.choice(["", ".html", ".php"])
                self.resources[f"{home}n{number}{ending}"] = Resource(kind)
        for url, resource in self.resources.items():
            self._wire(rng, url, resource)
        for url, resource in self.resources.items():
            site = next(site for site in sites if url.startswith(site.url()))
            if answer := self._answer(rng, url, resource):
                site.pages[url.removeprefix(site.url(""))] = delayed(pause, answer)

    def _wire(self, rng, url, resource):
        others = [each for each in self.resources if each != url]
        near = [each for each in self.resources if each.split("/")[2] == url.split("/")[2]]
        if resource.kind == "redirect":
            resource.target = rng.choice(others)
        elif resource.kind == "page":
            count = 6 if url in self.roots else rng.choice([0, 1, 2, 3, 4, 6])
            resource.links = [rng.choice(rng.choice([near, near, others])) for _ in range(count)]
            resource.unfollowed = rng.sample(others, rng.randrange(2))
            resource.words = rng.choices(WORDS, k=rng.randrange(9))
            resource.noindex = rng.random() < 0.1

    def _answer(self, rng, url, resource):
        if resource.kind == "redirect":
            return rng.choice(_REDIRECTS)(resource.target)
        if resource.kind == "twin":
            return self._answer(rng, resource.target, self.resources[resource.target])
        if resource.kind != "page":
            return None
        origin = "/".join(url.split("/")[:3]) + "/"
        hrefs = [
            "/" + t.removeprefix(origin) if t.startswith(origin) else t for t in resource.links
        ]
        return "".join(
            [
                f"<title>Page</title><!-- {url} -->",
                "<meta name=robots content=noindex>" * resource.noindex,
                f"<p>{' '.join(resource.words)}</p>",
                *(f'<p><a href="{href}#part">link</a>' for href in hrefs),
                *(f'<p><a rel=nofollow href="{href}">link</a>' for href in resource.unfollowed),
            ]
        )

    def requests(self):
        paths = ((site, path) for site in self.sites for path in site.paths)
        return [site.url(path) for site, path in paths if path != "/robots.txt"]

    def forget_requests(self):
        for site in self.sites:
            site.log.clear()

    def expected(self, max_depth=5):
        return Expected(self, max_depth)


class Expected:
    def __init__(self, web, max_depth):
        self._resources = resources = web.resources
        depths = self._depths(web.roots, max_depth)
        self.fetched = {u for u, d in depths.items() if d <= max_depth and not u.endswith(".pdf")}
        pages = sorted(u for u in self.fetched if resources[u].kind in ("page", "twin"))
        self._names = {url: url for url in depths if url.endswith(".pdf")}
        for url in pages:
            twins = [other for other in pages if self._content(other) is self._content(url)]
            self._names[url] = min(twins, key=lambda twin: (len(twin), twin))
        self.depths = {}
        for url, name in self._names.items():
            self.depths[name] = min(depths[url], self.depths.get(name, depths[url]))
        ends = ((self._names[u], self._end(t)) for u in pages for t in self._content(u).links)
        self.links = {(source, target) for source, target in ends if target and source != target}
        self.scores = scores_by_name(self.depths, self.links)

    def _content(self, url):
        resource = self._resources[url]
        return self._resources[resource.target] if resource.kind == "twin" else resource

    def _depths(self, roots, max_depth):
        depths, queue = {}, deque((root, 0) for root in roots)
        while queue:
            url, depth = queue.popleft()
            if url in depths:
                continue
            depths[url], content = depth, self._content(url)
            if depth <= max_depth and content.kind == "redirect":
                queue.appendleft((content.target, depth))
            elif depth <= max_depth:
                queue.extend((target, depth + 1) for target in content.links)
        return depths

    def _end(self, url):
        for _ in self._resources:
            if url in self.fetched and self._resources[url].kind == "redirect":
                url = self._resources[url].target
        return self._names.get(url)

    def matches(self, *words):
        contents = {url: self._content(url) for url in self.depths}
        return {u for u, c in contents.items() if not c.noindex and set(words) <= set(c.words)}

    def check(self, quadrank, *options):
        """Assert that the published snapshot is this graph. Returns its scores."""
        nodes = quadrank.table("nodes", *options)
        assert sorted((n["url"], int(n["depth"])) for n in nodes) == sorted(self.depths.items())
        links = [(link["source"], link["target"]) for link in quadrank.table("links", *options)]
        assert sorted(links) == sorted(self.links)
        for node in nodes:
            assert node["kind"] == ("document" if node["url"].endswith(".pdf") else "page")
            assert int(node["in_degree"]) == sum(target == node["url"] for _, target in links)
            assert int(node["out_degree"]) == sum(source == node["url"] for source, _ in links)
        scores = {node["url"]: float(node["score"]) for node in nodes}
        if (distance := sum(abs(scores[url] - self.scores[url]) for url in scores)) > 1e-9:
            # With so many links across shards, 25 rounds now and then fall just short, and say so.
            ranking = quadrank.json("report", *options)["ranking"]
            assert (ranking["rounds"], ranking["converged"]) == (25, False)
            assert distance <= min(ranking["residual"] / 0.15, 1e-7)
        return scores


@contextmanager
def random_web(seed, sites=3, size=90, pause=0.0, address="127.0.0.1"):
    with ExitStack() as stack:
        servers = [stack.enter_context(Site(address=address)) for _ in range(sites)]
        yield Web(random.Random(seed), servers, size, pause)
