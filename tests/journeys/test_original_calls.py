"""A client that was written for the original Oracle's tools."""

import pytest

from tests.support.drivers import memory_client, oracle_json, tool_error, tool_result

pytestmark = pytest.mark.anyio


async def test_a_task_goes_through_its_life_in_the_old_words():
    async with memory_client() as client:

        async def call(name, **arguments):
            return await tool_result(client, f"oracle_{name}", **arguments)

        made = await call("task_create", title="Cache", createdBy="ana", assignee="bo", checklist=["warm"])
        id = made["id"]
        mail = await call("msg_inbox", agent="bo", unreadOnly=True, wait=True, timeoutSeconds=1)
        await call("msg_send", **{"from": "bo"}, to="ana", body="On it.", replyTo=mail["items"][0]["id"])
        await call("task_update", id=id, agent="bo", status="in_progress")
        await call("task_checklist", id=id, index=0, done=True, agent="bo")
        await call("task_submit", id=id, agent="bo", summary="Warm.")
        assert (await call("task_list", createdBy="ana", activeOnly=True))["total"] == 1
        assert (await call("task_close", id=id, agent="ana", approved=True))["status"] == "done"
        assert (await call("coordination_recover"))["total"] == 0
        assert "boundaries" in await call("awareness_show")


async def test_a_proposal_can_ask_for_more_votes_but_not_for_fewer():
    task = oracle_json("swarm", "create", "Search")["task_id"]
    proposal = {"taskId": task, "proposerAgentId": "coder", "proposedAction": "Use trigrams."}
    async with memory_client() as client:
        for lax in ({"requiredQuorum": 1}, {"requiredQuorum": 4}, {"approvalThresholdRatio": 0.2}):
            refused = await tool_error(client, "oracle_task_propose", **proposal, **lax)
            assert refused["code"] == "ORACLE_INVALID_REQUEST"
        made = await tool_result(
            client, "oracle_task_propose", **proposal, requiredQuorum=3, approvalThresholdRatio=0.9
        )
        votes = [
            await tool_result(
                client,
                "oracle_task_vote",
                proposalId=made["id"],
                agentId=who,
                decision=how,
                justification=".",
            )
            for who, how in [("qa", "approve"), ("reviewer", "approve"), ("architect", "reject")]
        ]
    assert [vote["status"] for vote in votes] == ["pending", "pending", "rejected"]


async def test_the_editors_state_reaches_the_prompt_and_nothing_is_ignored_in_silence(box, model):
    box.write("a.py", "first = 1\n")
    box.write("b.py", "second = 2\n")
    oracle_json("docs", "add", "--name", "why.md", "--content", "Both are constants.")
    async with memory_client("default") as client:
        asked = await tool_result(
            client,
            "oracle_ask",
            question="Are they constants?",
            files='["a.py"]',
            active_file="b.py",
            cursor_position={"line": 1, "column": 4},
            doc_search="constants",
            ast_resolve=True,
            no_citations=False,
            git_diff=False,
            dry_run=True,
        )
        refused = await tool_error(client, "oracle_ask", question="Draw it.", create_image=True)
    for text in ("first = 1", "second = 2", '"column": 4', "Both are constants."):
        assert text in asked["prompt"]
    said = " ".join(asked["warnings"])
    assert ("ast_resolve has no effect" in said, "no_citations" in said) == (True, False)
    assert ("create_image" in refused["message"], model.requests) == (True, [])


async def test_one_old_tool_leads_to_the_tool_for_each_job(box):
    box.write("a.py", "first = 1\nsecond = 2\n")
    box.commit()
    async with memory_client() as client:
        anchors = [{"path": "a.py", "lines": [1, 2]}]
        await tool_result(client, "oracle_memory_remember", content="Two names.", anchors=anchors)
        assert (await tool_result(client, "oracle_memory_maintain"))["anchored"] == 1
        assert (await tool_result(client, "oracle_memory_maintain", action="prune", min_stale_days=9))[
            "dry_run"
        ] is False
        await tool_result(client, "oracle_memory_maintain", action="verify_anchors", scope="project")
        found = await tool_result(
            client, "oracle_memory_search", query="names", mode="graph", include_stale=False
        )
        assert (await tool_result(client, "oracle_utils", op="sessions", scope="workspace"))["items"] == []
        assert (
            "verify_anchors" in (await tool_error(client, "oracle_memory_maintain", action="all"))["message"]
        )
        assert (
            "oracle_msg_inbox" in (await tool_error(client, "oracle_msg_register", name="bo"))["suggestion"]
        )
    assert [text.split()[0] for text in found["warnings"][:2]] == ["mode", "include_stale"]


async def test_an_old_name_opens_no_door_that_the_new_one_keeps_shut():
    pruning = {"action": "prune"}
    async with memory_client("default") as client:
        listed = {tool.name for tool in (await client.list_tools()).tools}
        direct = await tool_error(client, "oracle_memory_maintain", **pruning)
        proxied = await tool_error(client, "oracle_call", name="oracle_memory_maintain", arguments=pruning)
        read = await tool_result(
            client, "oracle_call", name="oracle_memory_maintain", arguments={"agent": "bo"}
        )
    assert "oracle_task_checklist" not in listed
    assert (direct["code"], proxied["code"]) == ("ORACLE_TOOLSET_DISABLED", "ORACLE_DENIED")
    assert sum("no effect" in text for text in read["warnings"]) == 1
