import pytest

pytest.register_assert_rewrite("tests.support")

from tests.support.cli import Quadrank  # noqa: E402


@pytest.fixture
def quadrank(tmp_path):
    return Quadrank(tmp_path / "quadrank")
