"""Alerts, as a real mail server and a real webhook get them."""

import email
import email.policy
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from aiosmtpd.controller import Controller

from tests.support.cli import eventually
from tests.support.webserver import Site, closed_port, silence, status
from tests.support.workers import running_workers


class Inbox(list):
    async def handle_DATA(self, server, session, envelope):
        self.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"


@contextmanager
def mail_server():
    inbox = Inbox()
    controller = Controller(inbox, "127.0.0.1", closed_port())
    controller.start()
    inbox.url = f"mailto://127.0.0.1:{controller.port}?from=search@example.edu&to=web@example.edu"
    try:
        yield inbox
    finally:
        controller.stop()


class Webhook(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.server.status == 200:
            self.server.titles.append(body["title"])
        self.send_response(self.server.status)
        self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def webhook():
    with HTTPServer(("127.0.0.1", 0), Webhook) as server:
        server.titles, server.status = [], 200
        server.url = f"json://user:sesame@127.0.0.1:{server.server_port}/hook"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def test_one_alert_when_a_site_goes_stale_and_one_when_it_recovers(quadrank):
    with Site({"/": "<p>Hello"}) as site, mail_server() as inbox, webhook() as hook:
        quadrank.configure(
            f'[[domain]]\nname = "<b>Arts</b>"\nroot = "{site.url()}"\n'
            f"[alerts]\nurls = {json.dumps([inbox.url, hook.url])}\n"
        )
        quadrank("run")
        site.pages["/"] = status(404)
        for _ in range(2):
            quadrank("run", status=3)
        site.pages["/"] = "<p>Hello"
        quadrank("run")
    titles = ["Quadrank: <b>Arts</b> could not be crawled", "Quadrank: <b>Arts</b> recovered"]
    assert hook.titles == [each["Subject"] for each in inbox] == titles
    assert "404" in inbox[0].get_body(["plain"]).get_content()
    html = inbox[0].get_body(["html"])
    assert html is None or "<b>" not in html.get_content()


def test_testing_the_services_gives_no_password_away(quadrank):
    with webhook() as hook:
        quadrank.configure(f'[alerts]\nurls = "{hook.url}"\n')
        quadrank("alerts")
        assert hook.titles == ["Quadrank: a test"]
        hook.status = 500
        refused = quadrank("alerts", status=1).stderr
    quadrank.configure(
        'sites = ["127.0.0.1:1"]\n[alerts]\nurls = "pigeon://user:sesame@127.0.0.1"\n'
    )
    unknown = quadrank("run", status=2).stderr
    assert "did not reach service 1 (json)" in refused and "entry 1 of `urls`" in unknown
    assert "sesame" not in refused + unknown


@pytest.mark.slow
def test_a_cluster_that_is_down_is_reported_once_the_service_takes_it(quadrank):
    with (
        Site({"/": "<p>Hello"}) as site,
        webhook() as hook,
        running_workers(quadrank, 1) as workers,
    ):
        quadrank.configure(
            workers.config([site.url()], "patience = 0", f'[alerts]\nurls = "{hook.url}"')
        )
        quadrank("run")
        workers.kill(0)
        hook.status = 500
        assert "the alert did not reach" in quadrank("run", status=1).stderr
        hook.status = 200
        for _ in range(2):
            quadrank("run", status=1)
        workers.start(0)
        for _ in range(2):
            quadrank("run")
    assert hook.titles == ["Quadrank: a run failed", "Quadrank: runs have recovered"]


@pytest.mark.slow
def test_a_run_that_gives_way_to_another_is_no_trouble(quadrank):
    with Site({"/": silence()}) as site, webhook() as hook:
        quadrank.configure(f'sites = ["{site.url()}"]\n[alerts]\nurls = "{hook.url}"\n')
        with quadrank.start("run"):
            eventually(lambda: list(quadrank.data.glob("runs/[0-9]*")))
            assert "is held by" in quadrank("run", status=1).stderr
    assert hook.titles == []


@pytest.mark.slow
def test_a_config_that_breaks_under_a_schedule_is_reported(quadrank):
    with Site({"/": "<p>Hello"}) as site, webhook() as hook:
        quadrank.configure(config := f'sites = ["{site.url()}"]\n[alerts]\nurls = "{hook.url}"\n')
        with quadrank.start("run", "--every", "1s") as process:
            process.wait_for("The next run starts")
            quadrank.configure(config + "mistake")
            eventually(lambda: process.output.count("line 4") >= 3)
            quadrank.configure(config)
            eventually(lambda: len(hook.titles) == 2)
    assert hook.titles == ["Quadrank: a run failed", "Quadrank: runs have recovered"]
