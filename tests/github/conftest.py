import pytest

from tests.support.github_api import HOST, GitHubApi


@pytest.fixture
def api(box):
    """The real gh, a clone of acme/shop, and pull request 42."""
    if not box.add_program("gh"):
        pytest.skip("gh is not installed")
    box.git("init")
    box.git("remote", "add", "origin", f"http://{HOST}/acme/shop.git")
    with GitHubApi() as server:
        box.env.update(server.env())
        server.add_pull(42, "tax", title="Add tax", body="Adds tax to the total.")
        yield server
