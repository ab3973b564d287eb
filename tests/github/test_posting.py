from concurrent.futures import ThreadPoolExecutor

import mcp_types
import pytest

from oracle_mcp.core.caller import Caller
from oracle_mcp.core.errors import Denied
from oracle_mcp.toolkit.call import call
from oracle_mcp.toolkit.context import Context
from tests.agent.scripting import policy
from tests.support.drivers import memory_client, oracle, oracle_json, oracle_process, tool_result
from tests.support.github_api import COMMIT, REPO
from tests.support.stand_in import Reply

pytestmark = pytest.mark.anyio


def by_model(body="Needs a test.", tool="review", **more):
    """The post, or the refusal."""
    arguments = {"id": 42, "body": body} | (more or ({"request_changes": True} if tool == "review" else {}))
    try:
        return call(f"oracle_github_pr_{tool}", arguments, Context(Caller("model", "mcp"))).result
    except Denied as refusal:
        return refusal


def approved(**arguments):
    id = by_model(**arguments).details["approval_id"]
    oracle_json("approval", "approve", id)
    return id


def test_a_person_posts_at_once(api):
    assert (
        "Approved acme/shop#42"
        in oracle("github", "pr", "review", "42", "--repo", "acme/shop", "--approve").out
    )
    assert [(post.path, post.json) for post in api.posts] == [
        (f"{REPO}/pulls/42/reviews", {"event": "APPROVE", "commit_id": COMMIT})
    ]
    assert "github.pr.review" in oracle("audit", "show").out


def test_piped_text_arrives_exactly(api):
    text = "@file $(id) `x` --flag {owner} 日本語\n" * 1500 + "end"
    assert oracle_process("github", "pr", "comment", "42", stdin=text.encode()).code == 0
    assert [(post.path, post.json) for post in api.posts] == [(f"{REPO}/issues/42/comments", {"body": text})]


def test_a_secret_is_not_posted(api):
    key = "ghp_" + "a1B2c3D4e5F6" * 3
    assert "1 secret" in oracle("github", "pr", "comment", "42", "-b", f"Leaked: {key}").err
    assert key not in api.posts[0].json["body"]


@pytest.mark.parametrize(
    "words",
    [
        (),
        ("--approve", "--comment"),
        ("--request-changes",),
        ("--comment", "-b", "x" * 65_537),
        ("--approve", "--commit", "abcdef0"),
    ],
)
def test_an_unclear_or_outdated_review_is_refused(api, words):
    assert oracle("github", "pr", "review", "42", *words).code == 2
    assert not api.posts


def test_a_models_review_waits_and_is_posted_once(api, either_database):
    id = by_model().details["approval_id"]
    assert by_model().details["approval_id"] == id
    shown = oracle("approval", "show", id).out
    assert "text: Needs a test." in shown
    assert COMMIT in shown
    assert not api.posts
    oracle_json("approval", "approve", id)
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(lambda _: by_model(), range(4)))
    assert [result.approval_id for result in results if not isinstance(result, Denied)] == [id]
    assert [post.json for post in api.posts] == [
        {"event": "REQUEST_CHANGES", "commit_id": COMMIT, "body": "Needs a test."}
    ]
    assert f"already sent under {id}" in by_model().message


def test_an_approval_holds_for_that_text_verdict_and_commit_alone(api):
    id = approved()
    others = [by_model("Needs a test!"), by_model(approve=True), by_model(tool="comment")]
    api.items[42]["head"]["sha"] = "d" * 40
    assert id not in {refusal.details["approval_id"] for refusal in [*others, by_model()]}
    assert not api.posts


def test_approving_a_pull_request_takes_the_policys_quorum_for_a_high_risk(api, box):
    policy(box, approval={"reviewers": ["lead", "security"], "highRiskQuorum": 2})
    id = approved(approve=True)
    assert by_model(approve=True).code == "ORACLE_APPROVAL_REQUIRED"
    oracle_json("approval", "approve", id, "--by", "security")
    assert by_model(approve=True).approval_id == id


def test_a_rejection_is_passed_on(api):
    oracle_json("approval", "reject", by_model().details["approval_id"], "--note", "Too harsh.")
    refusal = by_model()
    assert (refusal.code, "Too harsh." in refusal.suggestion) == ("ORACLE_APPROVAL_REJECTED", True)


@pytest.mark.parametrize("marker", ["CLAUDECODE", "ORACLE_CHILD"])
def test_a_models_shell_waits_too_and_cannot_approve(api, box, marker):
    box.env[marker] = "1"
    ran = oracle("github", "pr", "review", "42", "--approve", "--json")
    assert (ran.code, ran.error["code"]) == (3, "ORACLE_APPROVAL_REQUIRED")
    assert oracle("approval", "approve", ran.error["details"]["approval_id"]).code == 3
    assert not api.posts


def test_an_unclear_outcome_is_not_sent_again(api, box):
    approved()
    api.replies[f"{REPO}/pulls/42/reviews"] = Reply({"message": "Server Error"}, 502)
    box.env["ORACLE_CHILD"] = "1"
    words = ("github", "pr", "review", "42", "--request-changes", "-b", "Needs a test.")
    assert "It may have been posted" in oracle(*words).err
    assert oracle(*words).code == 3
    assert len(api.posts) == 1


def test_githubs_reason_for_refusing_is_shown(api):
    refusal = {"message": "Unprocessable Entity", "errors": ["Can not approve your own pull request"]}
    api.replies[f"{REPO}/pulls/42/reviews"] = Reply(refusal, 422)
    assert "your own pull request" in oracle("github", "pr", "review", "42", "--approve").err


async def test_the_user_can_approve_in_the_clients_form(api):
    async def answer(context, params):
        assert "text: Thanks." in params.message
        return mcp_types.ElicitResult(action="accept", content={"decision": "approve"})

    async with memory_client(elicitation_callback=answer) as client:
        posted = await tool_result(client, "oracle_github_pr_comment", id=42, body="Thanks.")
    assert posted["approval_id"]
    assert len(api.posts) == 1
