"""Public data sets with known answers. They are not part of the project, so may be absent."""

import os
from pathlib import Path

import pytest


def reference_data(name):
    """The path of a data set below $QUADRANK_REFERENCE_DATA; skips the test without it."""
    folder = os.environ.get("QUADRANK_REFERENCE_DATA")
    if not folder or not (Path(folder) / name).exists():
        pytest.skip(f"needs {name} below $QUADRANK_REFERENCE_DATA")
    return Path(folder) / name
