"""A fault of our own, which no real request is known to cause."""

import asyncio
import json

import pytest

from searchapi.web.server import create_app
from webcore.settings import SearchSettings


class BrokenSearcher:
    def __getattr__(self, name):
        def fail(*arguments):
            raise KeyError("a private detail")

        return fail


@pytest.mark.parametrize("path", ["/search", "/top", "/stats", "/"])
def test_a_fault_is_a_500_whose_cause_only_the_log_tells(path, caplog):
    sent = []

    async def send(message):
        sent.append(message)

    scope = {"type": "http", "method": "GET", "path": path, "query_string": b"q=x", "headers": []}
    asyncio.run(create_app(BrokenSearcher(), SearchSettings)(scope, None, send))
    head, body = sent
    assert (head["status"], json.loads(body["body"])["error"]) == (500, "internal")
    assert b"content-security-policy" in dict(head["headers"])
    assert b"private" not in body["body"]
    assert caplog.text.count("KeyError: 'a private detail'") == 1
