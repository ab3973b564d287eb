import pytest

from tests.scheduling.support import Clock


@pytest.fixture
def time(monkeypatch):
    return Clock(monkeypatch)
