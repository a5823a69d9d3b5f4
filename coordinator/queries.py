"""Reading the query log from all workers."""

import asyncio

from coordinator.query_counts import QueryReport, QueryTally
from webcore.errors import QuadrankError
from webcore.plaintext import counted
from webcore.query_log import log_day
from webcore.stubs.custody_pb2 import Empty
from webcore.stubs.history_pb2 import QueryLogFiles, ReadQueriesRequest
from webcore.stubs.history_pb2_grpc import QueryLogStub
from webcore.wire.client import Worker
from webcore.wire.cluster import Cluster, Endpoints

_LISTING_SECONDS = 3.0


class QueryLogReader:
    """Counts the last so many days, today included. A later call reads only what was appended."""

    def __init__(self, days: int, with_pairs: bool = False) -> None:
        self._days, self._with_pairs = days, with_pairs
        self._begin()

    def _begin(self) -> None:
        self.tally = QueryTally(map(log_day, reversed(range(self._days))), self._with_pairs)
        self._offsets: dict[tuple[str, str], int] = {}  # by folder and day
        self._folders: dict[str, str] = {}  # by address
        self._report: tuple[int, QueryReport] | None = None  # with its limit

    async def report(self, endpoints: Endpoints, limit: int) -> QueryReport:
        """Raises only if no worker answers."""
        async with Cluster(endpoints) as cluster:
            problems = await self._catch_up(cluster.workers)
        if damaged := self.tally.damaged:
            problems.append(f"{counted(damaged, 'damaged line')} of the log had to be skipped")
        if not self._report or (self._report[0], self._report[1].problems) != (limit, problems):
            self._report = limit, self.tally.report(limit, problems)
        return self._report[1]

    async def _catch_up(self, workers: list[Worker]) -> list[str]:
        replies = dict(zip(workers, await asyncio.gather(*map(_list, workers)), strict=True))
        errors = [each for each in replies.values() if isinstance(each, QuadrankError)]
        if len(errors) == len(workers):
            raise errors[0]
        listed = {w: files for w, files in replies.items() if isinstance(files, QueryLogFiles)}
        if log_day() not in self.tally.trend or any(map(self._is_replaced, listed.items())):
            self._begin()
        for worker, files in listed.items():
            self._folders[worker.address] = files.folder_id
            try:
                for day in files.sizes.keys() & self.tally.trend.keys():
                    await self._read(worker, (files.folder_id, day), files.sizes[day])
            except QuadrankError as error:
                errors.append(error)
        return [f"{error}; its part of the log may be missing" for error in errors]

    def _is_replaced(self, listing: tuple[Worker, QueryLogFiles]) -> bool:
        """Whether a worker has restarted, or lost lines that were counted."""
        worker, files = listing
        read = ((day, n) for (folder, day), n in self._offsets.items() if folder == files.folder_id)
        has_restarted = self._folders.get(worker.address, files.folder_id) != files.folder_id
        return has_restarted or any(files.sizes.get(day, 0) < offset for day, offset in read)

    async def _read(self, worker: Worker, file: tuple[str, str], size: int) -> None:
        while (offset := self._offsets.get(file, 0)) < size:
            request = ReadQueriesRequest(day=file[1], offset=offset)
            if not (lines := (await worker.call(QueryLogStub(worker.channel).Read, request)).lines):
                return
            self.tally.add(file[1], lines)
            self._offsets[file], self._report = offset + len(lines), None


async def _list(worker: Worker) -> QueryLogFiles | QuadrankError:
    try:
        return await worker.call(QueryLogStub(worker.channel).List, Empty(), _LISTING_SECONDS)
    except QuadrankError as error:
        return error
