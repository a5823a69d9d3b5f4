"""The QueryLog and Runs services."""

from asyncio import to_thread

import msgspec

from rankworker.layout import DataFolder
from rankworker.query_files import QueryFiles
from webcore.errors import UsageError
from webcore.runs import Run, RunFolder
from webcore.stubs import history_pb2 as pb
from webcore.stubs.custody_pb2 import Empty
from webcore.stubs.history_pb2_grpc import QueryLogServicer, RunsServicer


class QueryLogService(QueryLogServicer):
    def __init__(self, data: DataFolder, folder_id: str) -> None:
        self._files, self._folder_id = QueryFiles(data.queries), folder_id

    async def Append(self, request: pb.AppendQueriesRequest, context: object) -> Empty:
        if request.keep_from:
            await to_thread(self._files.delete_before, request.keep_from)
        if request.lines:
            await to_thread(self._files.append, request.day, request.lines)
        return Empty()

    async def List(self, request: Empty, context: object) -> pb.QueryLogFiles:
        return pb.QueryLogFiles(sizes=await to_thread(self._files.sizes), folder_id=self._folder_id)

    async def Read(self, request: pb.ReadQueriesRequest, context: object) -> pb.QueryLines:
        return pb.QueryLines(lines=await to_thread(self._files.read, request.day, request.offset))


class RunsService(RunsServicer):
    def __init__(self, data: DataFolder) -> None:
        self._folder = RunFolder(data.root)

    async def Put(self, request: pb.RunRecords, context: object) -> pb.StopRequest:
        try:
            (run,) = (msgspec.json.decode(each, type=Run) for each in request.records)
        except ValueError as error:
            raise UsageError(f"the run's record is malformed: {error}") from None
        return pb.StopRequest(run=run.id, by=await to_thread(self._folder.put, run))

    async def List(self, request: Empty, context: object) -> pb.RunRecords:
        return pb.RunRecords(records=map(msgspec.json.encode, await to_thread(self._folder.runs)))

    async def Stop(self, request: pb.StopRequest, context: object) -> Empty:
        await to_thread(self._folder.ask_to_stop, request.run, request.by)
        return Empty()
