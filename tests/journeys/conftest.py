import pytest

from tests.support.github_api import HOST, GitHubApi


@pytest.fixture(autouse=True)
def _on_both_databases(either_database):
    """Every journey runs on SQLite, and on PostgreSQL where that is installed."""


@pytest.fixture
def shop(box):
    """A small repository, and a shell for the commands that Oracle runs in it."""
    box.write("cart.py", "RATE = 0.2\n\n\ndef total(prices):\n    return sum(prices) * (1 + RATE)\n")
    box.write(".gitignore", "*.log\n")
    box.commit()
    box.add_utilities("sh", "rm")
    return box


@pytest.fixture
def github(shop):
    """The real gh, and pull request 42 on a stand-in."""
    if not shop.add_program("gh"):
        pytest.skip("gh is not installed")
    shop.git("remote", "add", "origin", f"http://{HOST}/acme/shop.git")
    with GitHubApi() as server:
        shop.env.update(server.env(), NO_PROXY="127.0.0.1")
        server.add_pull(42, "tax", title="Charge tax at the till")
        yield server
