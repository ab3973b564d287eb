import pytest

from tests.support.stand_in import StandIn, keep_to_loopback


@pytest.fixture(autouse=True)
def sign_in(box, monkeypatch):
    """Both sign-ins' addresses. Logins go to a file, and no browser opens."""
    keep_to_loopback(monkeypatch)
    with StandIn() as server:
        box.env.update(ORACLE_ANTHROPIC_AUTH_URL=server.url, ORACLE_OPENROUTER_AUTH_URL=server.url)
        box.env["ORACLE_LOGIN_STORE"] = "file"
        yield server


@pytest.fixture
def provider(box, model):
    """The stand-in model at each provider's address, with no key in the environment."""
    del box.env["OPENAI_API_KEY"], box.env["ORACLE_MODEL"]
    box.env.update(ANTHROPIC_BASE_URL=model.url, OPENROUTER_BASE_URL=f"{model.url}/v1")
    return model
