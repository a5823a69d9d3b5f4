"""The application in process, with a fault that no real request is known to cause."""

import asyncio
import json

import pytest
from starlette.middleware.trustedhost import TrustedHostMiddleware

from searchapi.web.server import create_app
from webcore.settings import SearchSettings


class BrokenSearcher:
    def __getattr__(self, name):
        def fail(*arguments):
            raise KeyError("a private detail")

        return fail


def get(app, path):
    sent = []

    async def send(message):
        sent.append(message)

    scope = {"type": "http", "method": "GET", "path": path, "query_string": b"q=x", "headers": []}
    asyncio.run(app(scope, None, send))
    return sent


@pytest.mark.parametrize("path", ["/search", "/suggest"])
def test_ordinary_middleware_sees_the_busy_routes(path):
    app = create_app(BrokenSearcher(), SearchSettings)
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=["search.test"])
    assert get(app, path)[1]["body"] == b"Invalid host header"


@pytest.mark.parametrize("path", ["/search", "/top", "/stats", "/"])
def test_a_fault_is_a_500_whose_cause_only_the_log_tells(path, caplog):
    head, body = get(create_app(BrokenSearcher(), SearchSettings), path)
    assert (head["status"], json.loads(body["body"])["error"]) == (500, "internal")
    assert b"content-security-policy" in dict(head["headers"])
    assert b"private" not in body["body"]
    assert caplog.text.count("KeyError: 'a private detail'") == 1
