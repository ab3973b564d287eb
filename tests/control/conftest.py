import pytest

from tests.support.drivers import oracle_json

HOSTILE = "[bold]x[/bold] [@click=app.quit]y[/] \x1b]0;owned\x07\x1b[2J \u202e"


@pytest.fixture
def waiting(box):
    """The ids of a submitted task and a request, which the approvals view lists in that order."""
    task = oracle_json(
        "task", "create", "--title", "Limiter", "--created-by", "lead", "--assignee", "builder"
    )
    oracle_json("task", "submit", task["id"], "-a", "builder", "--summary", "Token bucket")
    request = oracle_json(
        *("approval", "request", "--title", f"Deploy {HOSTILE}", "--description", HOSTILE),
        *("--requested-by", "builder", "--reviewers", "lead"),
    )
    return task["id"], request["id"]
