import pytest

from tests.boundaries.support import Agent


@pytest.fixture
def agent(box):
    return Agent(box)
