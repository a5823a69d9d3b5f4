"""A generated crawl as URL pairs, and its right answers, worked out from the numbers behind it."""

import math

import numpy as np
from scipy.sparse import coo_array

LINKS_A_PAGE = 6
PAGES_A_HOST = 250  # on average; the largest hosts have far more
NEARBY, ANYWHERE = 0.1, 0.1  # the shares of links that go to a related host, and to any


class LinkDump:
    def __init__(self, pages):
        rng = np.random.default_rng(1)
        self.hosts = hosts = pages // PAGES_A_HOST
        weights = rng.lognormal(0, 1.3, hosts)
        sizes = 20 + rng.multinomial(pages - 20 * hosts, weights / weights.sum())
        firsts = np.cumsum(sizes) - sizes
        self.host = np.repeat(np.arange(hosts), sizes)
        self.folders = rng.binomial(6, 0.4, pages)

        # Each page has a link to the next, so that all are in the file. The rest favour hubs.
        sources = (pages * rng.random(int(1.3 * LINKS_A_PAGE * pages))).astype(np.int64)
        kind, host = rng.random(len(sources)), self.host[sources]
        host = np.where(kind < NEARBY, (host + rng.integers(-8, 9, len(host))) % hosts, host)
        host = np.where(kind > 1 - ANYWHERE, hosts ** rng.random(len(host)) - 1, host).astype(int)
        targets = firsts[host] + (sizes[host] ** rng.random(len(host))).astype(np.int64) - 1
        chain = np.arange(pages) * pages + (np.arange(pages) + 1) % pages
        others = np.sort((sources * pages + targets)[(targets - sources) % pages > 1])
        others = others[np.diff(others, prepend=-1) != 0]
        others = rng.choice(others, (LINKS_A_PAGE - 1) * pages, replace=False)
        self.sources, self.targets = np.divmod(np.sort(np.append(chain, others)), pages)
        self.in_degrees = np.bincount(self.targets, minlength=pages)

    def url(self, page):
        folders = "topic/" * self.folders[page]
        return f"https://www.site{self.host[page]}.example/{folders}page-{page}.html"

    def write(self, path):
        urls = np.array([self.url(page).encode() for page in range(len(self.host))], object)
        with path.open("wb") as file:
            for start in range(0, len(self.sources), 100_000):
                part = slice(start, start + 100_000)
                pairs = zip(urls[self.sources[part]], urls[self.targets[part]], strict=True)
                file.write(b"\n".join(map(b"\t".join, pairs)) + b"\n")

    def check_degrees(self, found):
        assert (found["nodes"], found["links"]) == (len(self.host), len(self.sources))
        for side, degrees in (("in", self.in_degrees), ("out", np.bincount(self.sources))):
            top = found[side]["top"]
            assert [row["degree"] for row in top] == np.sort(degrees)[::-1][: len(top)].tolist()
            for row in top:
                assert degrees[int(row["url"].rpartition("-")[2][:-5])] == row["degree"]
            some = degrees[degrees > 0]
            alpha = 1 + len(some) / np.log(some / some.min()).sum()
            assert math.isclose(found[side]["whole"]["alpha"], alpha)

    def check_levels(self, found):
        level = self.folders + 2
        crossing = self.host[self.sources] != self.host[self.targets]
        from_elsewhere = np.bincount(self.targets[crossing], minlength=len(level))
        assert [row["level"] for row in found["levels"]] == np.unique(level).tolist()
        for row in found["levels"]:
            here = level == row["level"]
            assert row["pages"] == here.sum()
            assert math.isclose(row["mean_in_degree"], self.in_degrees[here].mean())
            mean = row["without_navigation"]["mean_in_degree"]
            assert math.isclose(mean, from_elsewhere[here].mean())

    def check_curvature(self, found):
        sources, targets = self.host[self.sources], self.host[self.targets]
        ends = sources[sources != targets], targets[sources != targets]
        links = coo_array((np.ones(len(ends[0])), ends), (self.hosts, self.hosts)).tocsr().sign()
        mutual = links.multiply(links.T)
        assert (found["nodes"], found["links"]) == (self.hosts, links.nnz)
        assert found["co_links"] == mutual.nnz // 2
        valences, triangles = mutual.sum(axis=1), (mutual @ mutual).multiply(mutual).sum(axis=1)
        mean = (triangles / np.maximum(valences * (valences - 1), 1)).mean()
        assert math.isclose(found["mean"]["co_links"], mean)
