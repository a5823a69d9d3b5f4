"""What the page says when one of two departments has lost its worker."""

from tests.support.cli import eventually
from tests.support.webserver import Site
from tests.support.workers import running_workers


def test_only_searches_that_include_the_lost_domain_are_warned(quadrank):
    with (
        Site({"/": "<p>Campus art"}) as arts,
        Site({"/": "<p>Campus law"}) as law,
        running_workers(quadrank) as workers,
    ):
        domains = zip(("Arts", "Law"), (arts, law), workers.addresses, strict=True)
        quadrank.configure(
            "[search]\ndeadline = 60\n"
            + "".join(
                f'[[domain]]\nname = "{name}"\nroot = "{site.url()}"\nworkers = "{address}"\n'
                for name, site, address in domains
            )
        )
        quadrank("run", "--preset", "site")
        # Only the workers can tell a folder that remembers nothing of the preset.
        assert quadrank.json("search", "arts", "--data", "elsewhere")["match"] == "forgiving"
        with quadrank.serving() as server:
            workers.kill(1)
            eventually(lambda: server.json("/readyz")["missing"] == ["Law"])
            for path in ("/?q=campus&domain=law", "/?q=campus+site:law", "/?q=law&domain=Law"):
                page = server.get(path).text
                assert "Law cannot be searched just now" in page
                assert "Nothing here matches" not in page and "No results" not in page
            for path in ("/?q=campus&domain=Arts", "/?q=campus+site:arts", "/ranking?domain=Arts"):
                page = server.get(path).text
                assert arts.url() in page and 'class="notice"' not in page
            for path in ("/?q=campus", "/ranking"):
                assert "no answer from Law" in server.get(path).text
