"""What Oracle knows reaches a model in the same way, however it is asked."""

import pytest

from tests.journeys.support import got, said

COMMANDS = ("ask", "send --models openai/a openai/b --new-chat", "agent --read-only")
MEMORY, DOCUMENT, ROLE = "Tax is rounded per line.", "Tax goes on after coupons.", "keeper of the tills"


def prompts_of(model, command, question, flags):
    model.requests.clear()
    word, _, rest = command.partition(" ")
    receipt = got(f"{word} '{question}' {rest} {flags}")["receipt"]
    assert model.requests
    return [request.text for request in model.requests], receipt


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command.split()[0])
def test_memory_documents_and_identity(shop, model, command):
    memory = got(f"memory remember '{MEMORY}'")["id"]
    said(f"docs add --name tax.md --content '{DOCUMENT}'")
    said(f"identity setup --role '{ROLE}'")

    prompts, receipt = prompts_of(model, command, "How is tax rounded?", "--include-docs")
    assert all(text in prompt for prompt in prompts for text in (MEMORY, DOCUMENT, ROLE))
    assert [item["id"] for item in receipt["memories"]] == [memory]
    assert [item["path"] for item in receipt["files"]] == [".oracle/docs/tax.md"]
    assert "identity" in " ".join(receipt["guidance"])

    prompts, receipt = prompts_of(model, command, "How is tax rounded?", "--no-memory")
    assert not any(text in prompt for prompt in prompts for text in (MEMORY, DOCUMENT))
    assert not receipt.get("memories")
    assert not receipt.get("files")


def test_a_pull_request(github, model):
    for command in COMMANDS:
        prompts, receipt = prompts_of(model, command, "Is #42 right?", "--include-gh")
        assert all("Charge tax at the till" in prompt and "subtotal * RATE" in prompt for prompt in prompts)
        assert receipt["files"][0]["path"] == "github:acme/shop#42"
