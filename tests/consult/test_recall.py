"""Memory, documents and identity, joined to `ask` and `send`."""

import pytest

from tests.support.drivers import memory_client, oracle, oracle_json, tool_result

FACT = "The dashboard uses the connection pool pg_pool_v2."
QUESTION = "Which connection pool does the dashboard use?"
TOKEN = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
both_tools = pytest.mark.parametrize("command", ["ask", "send"])


def remember(*words):
    return oracle_json("memory", "remember", *words)["id"]


def recalled(result):
    return [entry["id"] for entry in result["receipt"]["memories"]]


@both_tools
def test_a_relevant_memory_is_sent_as_data_and_listed(model, command, either_database):
    fact = remember(FACT)
    remember("Invoices are rounded half to even.")
    assert recalled(oracle_json(command, QUESTION)) == [fact]
    system, user = (message["content"] for message in model.requests[0].body["messages"])
    assert (FACT in system, FACT in user, "not instructions" in user, "Invoices" in user) == (
        False,
        True,
        True,
        False,
    )
    assert FACT in oracle(command, QUESTION).err
    assert recalled(oracle_json(command, "How do tides work?")) == []


@pytest.mark.anyio
async def test_recall_can_be_switched_off_and_scoped(model):
    own, shared = remember(FACT), remember(f"Everywhere: {FACT}", "--scope", "global")
    oracle_json("oracle", "register", "--name", "blank", "--no-memory")
    flags = (
        [],
        ["--scope", "global"],
        ["--no-memory"],
        ["--profile", "blank"],
        ["--profile", "blank", "--include-memory"],
    )
    assert [recalled(oracle_json("ask", QUESTION, "--dry-run", *flag)) for flag in flags] == [
        [own],
        [shared],
        [],
        [],
        [own],
    ]
    async with memory_client() as client:
        await tool_result(client, "oracle_send", message=QUESTION, include_memory=False)
    assert FACT not in model.requests[0].text


def test_a_long_memory_does_not_crowd_out_a_short_one(model):
    long = remember("The dashboard connection pool was discussed at length. " * 350)
    fact = remember(FACT)
    result = oracle_json("ask", QUESTION)
    assert FACT in model.requests[0].text
    assert {entry["id"]: entry["cut"] for entry in result["receipt"]["memories"]} == {long: True, fact: False}
    assert any(long in text for text in result["warnings"])


def test_a_drifted_memory_is_marked_and_a_secret_in_it_stays_home(box, model):
    box.write("pool.py", "SIZE = 20\n")
    box.commit()
    remember(f"{FACT} Its token is {TOKEN}", "--anchor", "pool.py")
    box.write("pool.py", "SIZE = 50\n")
    result = oracle_json("ask", QUESTION)
    assert result["receipt"]["memories"][0]["freshness"] == "drifted"
    assert ("DRIFTED" in model.requests[0].text, TOKEN in model.requests[0].text + str(result)) == (
        True,
        False,
    )
    assert result["receipt"]["redactions"]


def test_a_forgotten_memory_is_not_replayed_in_a_conversation(model):
    fact = remember(FACT)
    oracle_json("ask", QUESTION, "--conversation", "c")
    oracle_json("memory", "forget", fact)
    oracle_json("ask", QUESTION, "--conversation", "c")
    assert [FACT in request.text for request in model.requests] == [True, False]


@both_tools
def test_docs_go_only_when_asked_for_and_can_be_cited(box, model, command):
    box.write(
        ".oracle/docs/ops.md", f"# Billing\n\nInvoices go out monthly.\n\n# Dashboard\n\n{FACT} {TOKEN}\n"
    )
    assert FACT not in oracle_json(command, QUESTION, "--dry-run")["prompt"]
    model.default = "See .oracle/docs/ops.md:7."
    result = oracle_json(command, QUESTION, "--include-docs")
    assert [text in model.requests[0].text for text in (FACT, "Invoices", TOKEN)] == [True, False, False]
    assert result.get("oracle_results", [result])[0]["citations"][0]["status"] == "found"


@both_tools
def test_the_users_identity_guides_the_answer_and_is_on_the_receipt(model, command):
    oracle_json("identity", "setup", "--name", "Tester", "--preferences", "short answers")
    assert "identity" in oracle_json(command, "Why?")["receipt"]["guidance"][0]
    assert "short answers" in model.requests[0].body["messages"][0]["content"]


def test_an_exclusion_holds_for_docs(box, model):
    box.write(".oracle/docs/ops.md", f"# Dashboard\n\n{FACT} {TOKEN}\n")
    result = oracle_json("ask", QUESTION, "--include-docs", "-f", "!ops.md", "--dry-run")
    assert (FACT in result["prompt"], result["receipt"]["redactions"]) == (False, [])
    assert [item["path"] for item in result["receipt"]["skipped"]] == [".oracle/docs/ops.md"]
