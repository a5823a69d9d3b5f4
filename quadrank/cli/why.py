"""`quadrank why`."""

from typing import TYPE_CHECKING, Annotated

import typer

from quadrank.cli.options import DEFAULT_DATA, Config, Data, Json, Snapshot
from quadrank.cli.output import print_json, print_line
from webcore.plaintext import counted

if TYPE_CHECKING:
    from coordinator.reading import SnapshotReader
    from coordinator.why import Explanation

_VERDICTS = {
    "page": "Ranked, but not in the results",
    "document": "A document",
    "broken": "Broken",
    "failed": "Failed",
    "blocked": "Blocked",
    "refused": "Refused",
    "too-deep": "Too deep",
    "out-of-scope": "Out of scope",
    "excluded": "Excluded",
    "nofollow": "Not followed",
    "trap": "Cut as a trap",
    "capped": "Cut by the page cap",
    "unvisited": "Not visited",
    "never-linked": "Never linked",
}


def why(
    url: Annotated[str, typer.Argument(metavar="URL")],
    snapshot: Snapshot = None,
    as_json: Json = False,
    config: Config = None,
    data: Data = DEFAULT_DATA,
) -> None:
    """Explain why a URL is, or is not, in the results."""
    from quadrank.cli.workspace import Workspace

    async def ask(reader: "SnapshotReader") -> "Explanation":
        from coordinator.why import explain_typed

        return await explain_typed(reader, workspace.settings, url)

    workspace = Workspace(data, config)
    explanation = workspace.read(snapshot, ask)
    print_json(explanation) if as_json else _print(explanation)


def _print(found: "Explanation") -> None:
    print_line(found.url)
    print_line(f"  {_verdict(found)}{f': {found.reason}' if found.reason else ''}")
    facts = {
        "Title": found.title,
        "Domain": found.domain,
        "Score": None if found.score is None else f"{found.score:.11g}, rank {found.rank:,}",
        "Depth": found.depth,
    }
    for name, value in facts.items():
        if value not in (None, ""):
            print_line(f"  {name:<7}{value}")
    if len(found.path) > 1:
        print_line("  Clicks from the start:")
        for step, url in enumerate(found.path):
            print_line(f"    {step}  {url}")
    if found.in_links:
        print_line(f"  Linked from {counted(found.in_degree, 'page')}; the strongest pass on:")
        for link in found.in_links:
            print_line(f"    {link.passes:.2e}  {link.url}")
    if found.leads_to:
        print_line()
        _print(found.leads_to)


def _verdict(found: "Explanation") -> str:
    if found.indexed:
        return "Indexed"
    if found.outcome == "redirect":
        return f"A redirect to {found.target}"
    if found.outcome == "twin":
        return f"A twin of {found.target}, which stands for both"
    return _VERDICTS[found.outcome]
