"""Archives, cut into shares of captures. Revisits find their originals in any share."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise

import pandas as pd

from daskjobs.session import Session
from daskjobs.shares import SHARE_BYTES, Share, Shares, check_visible
from daskjobs.tasks import packed, regroup_packed, task, unpacked
from importers.archives.reading import Stretch, read_entries, read_loans, records_of
from importers.archives.revisits import Loan, Original, Revisit, lend
from importers.inputs import Input
from webcore.messages.importing import Capture, Losses


def capture_shares(session: Session, files: Sequence[Input], size: int = SHARE_BYTES) -> Shares:
    wholes = [Stretch(number, file) for number, file in enumerate(files)]
    plans = session.compute("dividing files", [task(_plan, whole=w, size=size) for w in wholes])
    stretches = [stretch for each, _ in plans for stretch in each]
    shares = [Share(partial(_captures, stretch)) for stretch in stretches]
    if any(has_revisits for _, has_revisits in plans):
        ledgers = [task(_ledger, stretch=stretch) for stretch in stretches]
        groups = regroup_packed(ledgers, len(stretches))
        inputs, loans = session.keep(
            {
                "listing files": [task(_same, value=files)],
                "matching revisits": [task(_loans, group) for group in groups],
            }
        )
        shares += [Share(read_loans, (*inputs, each)) for each in loans]
    return Shares(session, shares)


def _plan(whole: Stretch, size: int) -> tuple[list[Stretch], bool]:
    """Cuts are at intact records, so that damage is met just as in one pass over the file."""
    check_visible(whole.file)
    cuts, has_revisits = [0], False
    for record in records_of(whole, lambda offset, reason: None):
        has_revisits |= record.field("type") == "revisit"
        if not record.position.within and record.position.offset - cuts[-1] >= size:
            cuts.append(record.position.offset)
    bounds = pairwise([*cuts, None])
    return [whole._replace(start=start or 0, stop=stop) for start, stop in bounds], has_revisits


def _captures(stretch: Stretch, losses: Losses) -> Iterator[Capture]:
    check_visible(stretch.file)
    return (entry.capture() for entry in read_entries(stretch, losses) if not entry.revisit())


def _ledger(stretch: Stretch) -> pd.DataFrame:
    rows: list[Original | Revisit] = []
    for entry in read_entries(stretch, Losses()):
        rows += [revisit] if (revisit := entry.revisit()) else entry.originals()
    return packed((row.key, row) for row in rows)


def _loans(ledger: pd.DataFrame) -> list[Loan]:
    rows = list(unpacked(ledger))
    originals = [row for row in rows if isinstance(row, Original)]
    return list(lend(originals, [row for row in rows if isinstance(row, Revisit)]))


def _same(value: object) -> object:
    """As a task's result, a long list is sent once, and not with every task that needs it."""
    return value
