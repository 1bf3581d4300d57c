import pytest

from tests.support.feedback_driver import open_feedback_driver


@pytest.fixture
async def driver(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    async with open_feedback_driver(tmp_path) as driver:
        yield driver
