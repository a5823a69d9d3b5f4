"""The OpenAPI document against the running server.

A longer run: QUADRANK_SCHEMA_EXAMPLES=2000 pytest tests/searchapi/web/test_schema.py --timeout 0
"""

import os
import re
import subprocess
import sys

import pytest

EXAMPLES = os.environ.get("QUADRANK_SCHEMA_EXAMPLES", "15")


@pytest.mark.slow
def test_schemathesis_finds_nothing(server, tmp_path):
    pytest.importorskip("schemathesis")
    options = f"--checks all --seed 1 --max-examples {EXAMPLES} --suppress-health-check all"
    command = f"run {server.url}/openapi.json --url {server.url} --no-color {options}"
    done = subprocess.run(
        [sys.executable, "-m", "schemathesis.cli", *command.split()],
        cwd=tmp_path,
        env=os.environ | {"no_proxy": "*"},
        capture_output=True,
        encoding="utf-8",
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.search(r"Tested: 8\b", done.stdout), done.stdout


def test_every_key_is_described(server):
    schemas = server.json("/openapi.json")["components"]["schemas"]
    fields = {
        (name, key): field
        for name, schema in schemas.items()
        for key, field in schema["properties"].items()
    }
    assert ("Result", "snippet") in fields
    assert [key for key, field in fields.items() if not field["description"]] == []
