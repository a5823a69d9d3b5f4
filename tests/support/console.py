"""A served console, and a client that fills in its forms."""

from contextlib import contextmanager

import requests
from bs4 import BeautifulSoup

from tests.support.cli import PATIENCE

PASSWORD = "correct horse"


def add_user(quadrank, name):
    quadrank("user", "add", name, stdin=f"{PASSWORD}\n")


@contextmanager
def serving_console(quadrank, *arguments, command="serve"):
    """The search server, whose `console` is the console's address."""
    with quadrank.serving("--console", "--console-port", 0, *arguments, command=command) as server:
        server.console = server.process.wait_for(r"The console is at (\S+)/")[1]
        yield server
        assert "Traceback" not in server.process.output


class Editor:
    def __init__(self, server, name=None):
        self._url, self.http, self.token = server.console, requests.Session(), ""
        self.http.trust_env = False
        self.http.headers["Connection"] = "close"
        if name:
            assert self.sign_in(name).status_code == 303
            self.token = self.page("/account").select_one("[name=csrf]")["value"]

    def request(self, method, path, **options):
        options = {"allow_redirects": False, "timeout": PATIENCE, **options}
        return self.http.request(method, self._url + path, **options)

    def sign_in(self, name, password=PASSWORD, **form):
        return self.request("POST", "/sign-in", data={"name": name, "password": password, **form})

    def page(self, path, **query):
        response = self.request("GET", path, params=query)
        assert response.status_code == 200, response.text[-300:]
        return BeautifulSoup(response.text, "lxml")

    def text(self, path, **query):
        return " ".join(self.page(path, **query).main.get_text().split())

    def do(self, path, **form):
        """What the next page says of it."""
        response = self.request("POST", path, data={"csrf": self.token, **form})
        assert response.status_code == 303, response.text
        return self.page("/account").select(".notice")[-1].get_text()
