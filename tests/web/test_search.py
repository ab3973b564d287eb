import json

import pytest

from tests.support.drivers import memory_client, oracle, oracle_json, tool_result
from tests.support.stand_in import HANG, Reply, faults
from tests.web.support import KEY, SEARCH_PATHS, hurry, results, set_up

pytestmark = pytest.mark.anyio
each_provider = pytest.mark.parametrize("name", SEARCH_PATHS)
QUERY = "Redis timeout & 原因"


def search(*more):
    return oracle("web", "search", QUERY, *more, "--json").json


@each_provider
def test_each_provider_is_asked_in_its_own_format(services, name):
    set_up(services, name)
    services.replies[SEARCH_PATHS[name]] = results(name, 9)
    found = search("-n", "3")
    assert (found["provider"], found["total"]) == (name, 3)
    assert found["items"][0] == {
        "title": "Hit 0",
        "url": "https://docs.example/0",
        "snippet": "Raise tcp-keepalive.",
    }
    (sent,) = services.requests
    wire = (sent.query or sent.json, sent.headers["X-Subscription-Token"], sent.headers["Authorization"])
    assert (
        wire
        == {
            "brave": (
                {
                    "q": QUERY,
                    "count": "3",
                    "result_filter": "web",
                    "text_decorations": "false",
                    "spellcheck": "false",
                },
                KEY,
                None,
            ),
            "tavily": ({"query": QUERY, "max_results": 3}, None, f"Bearer {KEY}"),
            "firecrawl": ({"query": QUERY, "limit": 3}, None, f"Bearer {KEY}"),
            "searxng": ({"q": QUERY, "format": "json"}, None, None),
        }[name]
    )


@each_provider
@pytest.mark.parametrize(("reply", "code"), faults({"detail": {"error": "Refused"}}))
def test_each_failure_is_named(services, box, name, reply, code):
    set_up(services, *SEARCH_PATHS)
    services.replies[SEARCH_PATHS[name]] = reply
    hurry(box, 0.05 if reply is HANG else 20)
    error = search("--provider", name)["error"]
    assert error["code"] == code
    assert [attempt["provider"] for attempt in error["details"]["attempts"]] == [name]


@pytest.mark.parametrize(
    ("name", "reply", "code", "remedy"),
    [
        (
            "brave",
            Reply({"error": {"code": "SUBSCRIPTION_TOKEN_INVALID", "detail": KEY}}, 422),
            "AUTH",
            "BRAVE_API_KEY",
        ),
        ("brave", Reply({"error": {"code": "QUOTA_LIMITED"}}, 429), "QUOTA", "credit"),
        (
            "brave",
            Reply({"error": {"code": "RATE_LIMITED"}}, 429, {"X-RateLimit-Reset": "1, 1419704"}),
            "RATE_LIMITED",
            "later",
        ),
        (
            "brave",
            Reply({"error": {"code": "VALIDATION", "meta": {"errors": [{"msg": "Too many words"}]}}}, 422),
            "REJECTED",
            "Too many words",
        ),
        (
            "tavily",
            Reply({"detail": {"error": "Slow down"}}, 429, {"Retry-After": "7"}),
            "RATE_LIMITED",
            "7 s",
        ),
        (
            "firecrawl",
            Reply({"success": False, "error": "Not this site"}, 403),
            "REJECTED",
            "another provider",
        ),
        (
            "firecrawl",
            Reply({"success": False, "error": "Bad Request", "details": [{"message": "Too long"}]}, 400),
            "REJECTED",
            "Too long",
        ),
        ("searxng", Reply("Too Many Requests", 429), "RATE_LIMITED", "limiter.toml"),
        ("tavily", Reply({"detail": {"error": "Over the plan's limit"}}, 432), "QUOTA", "credit"),
        ("tavily", Reply(status=307, headers={"Location": "/elsewhere"}), "REJECTED", "address"),
        ("firecrawl", Reply({"success": False, "error": "Insufficient credits"}, 402), "QUOTA", "credit"),
        ("firecrawl", Reply({"success": False, "error": "No engine"}), "FAILED", "later"),
        ("searxng", Reply("Forbidden", 403), "REJECTED", "search.formats"),
        ("searxng", Reply({"results": [], "unresponsive_engines": [["a", "timeout"]]}), "FAILED", "later"),
    ],
)
def test_each_providers_own_errors(services, name, reply, code, remedy):
    set_up(services, name)
    services.replies[SEARCH_PATHS[name]] = reply
    error = search()["error"]
    assert (error["code"], len(services.requests)) == (f"ORACLE_PROVIDER_{code}", 1)
    assert remedy in error["message"] + error["suggestion"]
    assert KEY not in str(error)


def test_the_fallback_reports_each_attempt(services):
    set_up(services, *SEARCH_PATHS)
    replies = [Reply(status=500), results("tavily", 0), results("firecrawl")]
    services.replies = dict(zip(SEARCH_PATHS.values(), replies, strict=False))
    attempts = [(attempt["provider"], attempt["status"]) for attempt in search()["attempts"]]
    assert attempts == [("brave", "failed"), ("tavily", "empty"), ("firecrawl", "ok")]
    shown = oracle("web", "search", QUERY)
    assert shown.out.startswith("Hit 0\nhttps://docs.example/0\n")
    assert "brave: failed. Brave failed (HTTP 500)." in shown.err
    services.replies = {}
    error = search()["error"]
    assert (error["code"], len(error["details"]["attempts"])) == ("ORACLE_PROVIDERS_FAILED", 4)


@each_provider
def test_finding_nothing_is_an_answer(services, name):
    set_up(services, name)
    services.replies[SEARCH_PATHS[name]] = results(name, 0)
    assert oracle_json("web", "search", QUERY)["items"] == []


def test_firecrawls_warning_is_passed_on(services):
    set_up(services, "firecrawl")
    services.replies[SEARCH_PATHS["firecrawl"]] = results("firecrawl") | {"warning": "Fewer than asked."}
    assert search()["warnings"] == ["Firecrawl: Fewer than asked."]


def test_an_instance_on_this_machine_is_not_asked_through_the_proxy(services, site, box):
    set_up(services, "searxng")
    services.replies[SEARCH_PATHS["searxng"]] = results("searxng")
    # httpx itself cannot read an IPv6 network there.
    box.env.update(HTTP_PROXY=site.url, NO_PROXY="fd00::/8")
    assert (search()["total"], site.requests) == (2, [])


def test_with_no_provider_the_remedy_is_given(services):
    assert "SEARXNG_URL" in search()["error"]["suggestion"]
    assert "TAVILY_API_KEY" in search("--provider", "tavily")["error"]["suggestion"]
    assert oracle("web", "search", "x" * 401).code == 2
    assert not services.requests


def test_a_secret_stays_out_of_the_query_and_odd_results_are_cleaned(services):
    set_up(services, "brave")
    reply = results("brave", 1, "<strong>A</strong> &amp; B \ud83d")
    reply["web"]["results"] += [{"url": "javascript:go()"}, None]
    services.replies[SEARCH_PATHS["brave"]] = reply
    found = oracle_json("web", "search", f"why is {KEY} refused")
    assert KEY not in services.requests[0].target
    assert [hit["snippet"] for hit in found["items"]] == ["A & B ?"]
    assert len(found["warnings"]) == 2


async def test_many_results_fit_a_client_and_the_rest_is_reachable(services):
    set_up(services, "tavily")
    services.replies[SEARCH_PATHS["tavily"]] = results("tavily", 20, "word " * 900)
    async with memory_client() as client:
        first = await tool_result(client, "oracle_web_search", query="x", limit=20)
        rest = await tool_result(
            client, "oracle_web_search", query="x", limit=20, cursor=first["next_cursor"]
        )
    assert len(json.dumps(first)) < 8000
    assert len(first["items"] + rest["items"]) == 20
