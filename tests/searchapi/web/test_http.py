"""The protocol itself, spoken over a socket."""

import json
import socket
from http.client import HTTPConnection, HTTPResponse
from urllib.parse import urlsplit

import pytest

from searchapi.web.connection import MAX_HEAD_BYTES


@pytest.fixture
def connection(server):
    connection = HTTPConnection(urlsplit(server.url).netloc, timeout=60)
    yield connection
    connection.close()


def ask(connection, method, path, body=None, headers=None):
    connection.request(method, path, body, headers or {})
    response = connection.getresponse()
    return response, response.read()


def send(server, data):
    address = urlsplit(server.url)
    with socket.create_connection((address.hostname, address.port), timeout=60) as stream:
        stream.sendall(data)
        response = HTTPResponse(stream)
        response.begin()
        return response.status, json.loads(response.read())


@pytest.mark.parametrize("method", ["POST", "PUT", "PATCH", "DELETE", "OPTIONS"])
def test_the_api_is_read_only(connection, method):
    for path in ("/search?q=lecture", "/", "/nowhere"):
        response, body = ask(connection, method, path, b"{}")
        assert (response.status, response.headers["Allow"]) == (405, "GET, HEAD")
        assert "read-only" in json.loads(body)["detail"]


@pytest.mark.parametrize("path", ["/search?q=lecture", "/search", "/", "/healthz"])
def test_head_is_get_without_the_body(connection, path):
    head, _ = ask(connection, "HEAD", path)
    got, body = ask(connection, "GET", path)
    assert (head.status, int(head.headers["Content-Length"])) == (got.status, len(body))


@pytest.mark.parametrize("path", ["/", "/?page=0", "/docs", "/search?q=x", "/nowhere", "/logo"])
def test_every_answer_has_the_strict_policy(server, path):
    headers = server.get(path).headers
    policy = dict(each.split(maxsplit=1) for each in headers["Content-Security-Policy"].split(";"))
    assert policy["default-src"] == policy["base-uri"] == "'none'"
    assert set(policy.values()) == {"'none'", "'self'"}
    assert headers["X-Content-Type-Options"] == "nosniff"


def test_an_offer_of_http_2_is_passed_over(connection):
    offer = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": ""}
    for _ in range(2):
        _, body = ask(connection, "GET", "/search?q=lecture", headers=offer)
        assert json.loads(body)["total"] == 26


def test_a_url_may_be_sent_as_it_was_typed(server):
    status, answer = send(server, "GET /search?q=café HTTP/1.0\r\n\r\n".encode())
    assert (status, answer["query"], answer["total"]) == (200, "café", 1)


def test_a_space_in_the_url_is_explained(server):
    status, problem = send(server, b"GET /search?q=open day HTTP/1.1\r\n\r\n")
    assert status == 400 and "open+day" in problem["detail"]


@pytest.mark.parametrize(("excess", "status"), [(0, 200), (1, 431)])
def test_the_head_has_a_limit(server, excess, status):
    head = b"GET /healthz HTTP/1.1\r\nCookie: ".ljust(MAX_HEAD_BYTES - 4 + excess, b"x")
    assert send(server, head + b"\r\n\r\n")[0] == status


def test_pipelined_requests_are_answered_in_order(server):
    address = urlsplit(server.url)
    with socket.create_connection((address.hostname, address.port), timeout=60) as stream:
        stream.sendall(
            b"GET /search?q=lecture HTTP/1.1\r\n\r\n"
            b"GET /healthz HTTP/1.1\r\nConnection: close\r\n\r\n"
        )
        with stream.makefile("rb") as answers:
            _, first, second = answers.read().split(b"HTTP/1.1 200 OK")
    assert b'"total":26' in first and second.endswith(b'{"status":"ok"}')
