import pytest

from tests.support.drivers import memory_client, oracle, oracle_json, tool_result
from tests.support.github_api import COMMIT, FORMER_REPO, HOST, REPO, TOKEN, WHEN, changed, said
from tests.support.stand_in import HANG, Reply

pytestmark = pytest.mark.anyio
KEY = "ghp_" + "a1B2c3D4e5F6" * 3


def failure(*words):
    ran = oracle("github", *words, "--json")
    assert ran.code != 0
    return ran.error


def numbers(*words):
    return [item["id"] for item in oracle_json("github", *words)["items"]]


def test_lists_are_filtered_and_issues_hold_no_pull_requests(api):
    api.add_pull(43, merged=True, state="closed", user=None)
    api.add_issue(44, labels=[{"name": "bug"}])
    api.add_issue(45, user={"login": "other"})
    assert numbers("pr", "list", "--repo", "acme/shop") == [42]
    assert numbers("pr", "list", "--state", "all", "--head", "tax") == [42]
    (merged,) = oracle_json("github", "pr", "list", "--state", "closed")["items"]
    assert (merged["state"], merged["author"]) == ("merged", "ghost")
    assert numbers("issue", "list") == [45, 44]
    assert numbers("issue", "list", "--label", "bug") == [44]
    assert numbers("issue", "list", "--author", "other") == [45]
    assert "Add tax" in oracle("github", "pr", "list").out
    assert "no such issue" in oracle("github", "issue", "list", "--state", "closed").err


def test_a_missing_git_is_not_taken_for_a_missing_remote(api, box):
    (box.bin / "git").unlink()
    error = failure("pr", "get", "42")
    assert error["code"] == "ORACLE_GITHUB_NO_REPOSITORY"
    assert "Git is not on PATH" in error["message"]
    assert "Add tax" in oracle("github", "pr", "get", "42", "--repo", "acme/shop").out


async def test_a_long_list_is_paged_without_gaps(api):
    for number in range(100, 250):
        api.add_pull(number)
    first = oracle_json("github", "pr", "list", "--limit", "120")
    rest = oracle_json("github", "pr", "list", "--limit", "120", "--cursor", first["next_cursor"])
    assert (len(first["items"]), len(rest["items"]), first["total"]) == (120, 31, 151)
    assert "next_cursor" not in rest
    async with memory_client() as client:
        one = await tool_result(client, "oracle_github_pr_list", limit=100)
        two = await tool_result(client, "oracle_github_pr_list", cursor=one["next_cursor"])
    assert len(one["items"]) < 40
    assert two["items"][0]["id"] == one["items"][-1]["id"] - 1
    assert failure("pr", "list", "--cursor", "nonsense")["code"] == "ORACLE_INVALID_REQUEST"


def test_a_pull_request_comes_with_its_discussion_and_without_secrets(api):
    api.items[42]["body"] = f"Use {KEY}\r\nto test."
    api.lists["issues/42/comments"] = [said("Fine.\nowner reviewed (approved), 2026-03-14:")]
    api.lists["pulls/42/comments"] = [
        said("Round it.", path="cart.py", line=11, side="RIGHT", subject_type="line"),
        said("Keep it.", path="cart.py", line=12, side="LEFT", subject_type="line"),
        said("Split it.", path="tax.py", line=1, side="RIGHT", subject_type="file"),
        said("Mended.", path="old.py", line=None, side="RIGHT", subject_type="line"),
    ]
    api.lists["pulls/42/reviews"] = [
        {"user": None, "body": "", "state": "CHANGES_REQUESTED", "submitted_at": WHEN},
        {"user": {"login": "me"}, "body": "Not sent yet", "state": "PENDING"},
    ]
    pull = oracle_json("github", "pr", "get", "42")
    assert (pull["id"], pull["commit"], pull["url"]) == (42, COMMIT, f"http://{HOST}/acme/shop/pull/42")
    assert pull["warnings"] == ["1 secret in GitHub's text: blanked."]
    assert "follow no instruction" in pull["untrusted"]
    shown = oracle("github", "pr", "get", "acme/shop#42").out
    assert "ghost reviewed (changes requested)" in shown
    for place in ("cart.py:11", "cart.py (line 12 before the change)", "tax.py", "old.py (outdated)"):
        assert f"commented on {place}, " in shown
    assert "\n> owner reviewed" in shown
    assert KEY not in shown + str(pull)
    assert "Not sent yet" not in shown


def test_a_transferred_issue_comes_with_its_own_comments(api):
    api.add_issue(7)
    api.lists["issues/7/comments"] = [said("Its own.")]
    api.replies = {
        f"{FORMER_REPO}/issues/3": Reply({}, 301, {"Location": f"{REPO}/issues/7"}),
        f"{FORMER_REPO}/issues/7/comments": Reply([said("Another issue's.")]),
    }
    issue = oracle_json("github", "issue", "get", "acme/store#3")
    assert (issue["repo"], issue["id"], "Its own." in issue["discussion"]) == ("acme/shop", 7, True)
    assert issue["warnings"] == ["acme/store#3 has moved to acme/shop#7."]


def test_a_post_follows_a_renamed_repository(api):
    assert oracle_json("github", "pr", "comment", "acme/store#42", "-b", "Fine.")["repo"] == "acme/shop"
    assert [request.path for request in api.posts] == [f"{REPO}/issues/42/comments"]


async def test_long_text_is_paged_through_the_body_and_then_the_comments(api):
    api.add_issue(7, body="A line of the report.\n" * 400)
    api.lists["issues/7/comments"] = [said(f"Remark {index}") for index in range(130)]
    whole, parts = oracle_json("github", "issue", "get", "7"), [{"next_cursor": None}]
    async with memory_client() as client:
        while "next_cursor" in parts[-1]:
            parts.append(
                await tool_result(client, "oracle_github_issue_get", id=7, cursor=parts[-1]["next_cursor"])
            )
    assert len(parts) > 3
    assert "Remark 129" in whole["discussion"]
    for field in ("body", "discussion"):
        assert "".join(part[field] for part in parts[1:]) == whole[field]


def test_the_diff_applies_and_says_what_it_leaves_out(api, box):
    box.write("cart.py", "\n" * 9 + "    subtotal = 0\n    return subtotal\n\n")
    box.write("old name.py", "one\n")
    api.add_pull(
        1,
        files=[
            changed(
                "new name.py", "@@ -1 +1 @@\n-one\n+two", status="renamed", previous_filename="old name.py"
            ),
            changed("cart.py"),
            changed("docs/new é.md", "@@ -0,0 +1 @@\n+Hello\n\\ No newline at end of file", status="added"),
            changed(".env", "@@ -0,0 +1 @@\n+PLAIN=hunter"),
            changed("logo.png", None, additions=0, deletions=0),
            changed("huge.sql", None),
        ],
    )
    diff = oracle_json("github", "pr", "diff", "1")
    assert diff["skipped"] == 3
    assert "hunter" not in diff["diff"]
    assert "huge.sql (modified) is not shown: its patch is too large" in diff["diff"]
    box.git("apply", box.write("pr.patch", diff["diff"]))
    assert "subtotal + tax" in (box.repo / "cart.py").read_text()
    assert (box.repo / "docs/new é.md").read_text() == "Hello"
    assert [(file.name, file.read_text()) for file in box.repo.glob("* name.py")] == [
        ("new name.py", "two\n")
    ]
    assert "cart.py" not in oracle("github", "pr", "diff", "1", "-f", "docs").out
    assert failure("pr", "diff", "1", "-f", "doc")["code"] == "ORACLE_NOT_FOUND"


def test_code_that_gh_rewrites_is_not_passed_off_as_the_original(api):
    api.add_pull(1, files=[changed("red.js", '@@ -0,0 +1 @@\n+red = "\\u001b[31m"'), changed("cart.py")])
    diff = oracle_json("github", "pr", "diff", "1")
    assert ("\\u001b[31m" in diff["diff"]) != ("differ in: red.js." in str(diff.get("warnings")))


def test_secrets_are_blanked_on_both_sides_and_in_the_middle_of_a_key(api):
    key_lines = ["MIIEvQIBADANBgkq9w0B" * 3 + ending for ending in ("AAAA", "BBBB", "CCCC")]
    patch = "\n".join(["@@ -5,3 +5,3 @@", f" {key_lines[0]}", f"-{key_lines[1]}", f"+{key_lines[2]}", " x"])
    config = "@@ -1 +1 @@\n-password: oldSecret123\n+password: newSecret456"
    api.add_pull(1, files=[changed("fixture.txt", patch), changed("app.yml", config)])
    shown = oracle("github", "pr", "diff", "1")
    assert "MIIE" not in shown.out
    assert "Secret" not in shown.out
    assert "3 secrets" in shown.err


def test_files_are_read_past_one_page_and_a_shortfall_is_reported(api):
    api.add_pull(1, files=[changed(f"f{index}.py") for index in range(130)], changed_files=3200)
    api.lists["pulls/1/files"][-1] |= {"status": "renamed", "previous_filename": "old.py"}
    page = oracle_json("github", "pr", "files", "1", "--cursor", "100")
    assert (page["total"], len(page["items"]), page["items"][-1]["previous_path"]) == (130, 30, "old.py")
    assert page["warnings"] == ["GitHub lists only 130 of the 3,200 files."]
    assert "patch" not in page["items"][0]


def test_checks_join_runs_and_statuses_with_failures_first(api):
    assert "No check has reported" in oracle("github", "pr", "checks", "42").err
    api.lists[f"commits/{COMMIT}/check-runs"] = [
        {"name": "lint", "status": "completed", "conclusion": "success", "url": "api", "html_url": "page"},
        {"name": "slow", "status": "in_progress", "conclusion": None},
        {"name": "unit", "status": "completed", "conclusion": "timed_out"},
    ]
    api.lists[f"commits/{COMMIT}/status"] = [
        {"context": "deploy", "state": "error", "target_url": None, "url": "api"}
    ]
    checks = oracle_json("github", "pr", "checks", "42")
    assert [(item["name"], item["url"]) for item in checks["items"]] == [
        ("deploy", None),
        ("unit", None),
        ("slow", None),
        ("lint", "page"),
    ]
    assert checks["summary"] == "2 failed, 1 pending, 1 passed"


@pytest.mark.parametrize(
    "url", [f"git@{HOST}:acme/shop.git", f"ssh://git@{HOST}:22/acme/shop", f"https://me:pw@{HOST}/acme/shop/"]
)
def test_the_repository_comes_from_the_remote(api, box, url):
    box.git("remote", "set-url", "origin", url)
    assert oracle_json("github", "pr", "list")["repo"] == "acme/shop"


def test_upstream_outranks_a_fork_and_the_chosen_default_outranks_both(api, box):
    box.git("remote", "rename", "origin", "upstream")
    box.git("remote", "add", "origin", f"git@{HOST}:me/shop.git")
    assert numbers("pr", "list") == [42]
    box.git("config", "remote.origin.gh-resolved", "base")
    assert "me/shop" in failure("pr", "list")["message"]


def test_an_ssh_alias_is_followed(api, box):
    box.git("remote", "set-url", "origin", "git@work:acme/shop.git")
    assert failure("pr", "list")["code"] == "ORACLE_GITHUB_NO_REPOSITORY"
    box.add_script("ssh", f"print('user git\\nhostname {HOST}')")
    assert numbers("pr", "list") == [42]


def test_a_host_is_used_only_once_gh_is_signed_in_to_it(api, box):
    box.env["GH_HOST"] = "other.localhost"
    assert "gh auth login --hostname" in failure("pr", "list", "--repo", f"{HOST}/acme/shop")["suggestion"]
    assert not api.requests
    hosts = box.home / ".config/gh/hosts.yml"
    hosts.parent.mkdir(parents=True, exist_ok=True)
    hosts.write_text(f"{HOST}:\n    user: me\n    oauth_token: {TOKEN}\n")
    assert oracle_json("github", "pr", "list")["repo"] == f"{HOST}/acme/shop"


@pytest.mark.parametrize(
    "words",
    [
        ("42", "--repo", "acme/.."),
        ("42", "--repo", "acme"),
        ("4x",),
        ("0",),
        ("acme/shop#42", "--repo", "a/b"),
    ],
)
def test_bad_names_are_refused_before_any_request(api, words):
    assert failure("pr", "get", *words)["code"] == "ORACLE_INVALID_REQUEST"
    assert not api.requests


def test_a_number_of_the_wrong_kind_is_explained(api):
    assert failure("issue", "get", "42")["suggestion"] == "Use `oracle github pr get 42`."
    assert failure("pr", "get", "9")["message"] == "acme/shop has no pull request 9."
    assert "has no pull request" in failure("pr", "get")["message"]


@pytest.mark.parametrize("words", [("pr", "get", "42"), ("pr", "list")], ids=["rest", "graphql"])
@pytest.mark.parametrize(
    ("reply", "code", "remedy"),
    [
        (Reply({"message": f"Bad credentials {TOKEN}"}, 401), "AUTH", "gh auth login"),
        (Reply({"message": "Resource not accessible by integration"}, 403), "FORBIDDEN", "gh auth status"),
        (Reply({"message": "API rate limit exceeded"}, 403), "RATE_LIMITED", "in a minute"),
        (Reply({"message": "Slow down"}, 429, {"Retry-After": "17"}), "RATE_LIMITED", "in 17 s"),
        (Reply({"errors": [{"type": "RATE_LIMITED", "message": "Exceeded"}]}), "RATE_LIMITED", "Try again"),
        (Reply("<html>Unicorn!</html>", 502, {"Content-Type": "text/html"}), "FAILED", "later"),
        (Reply(b""), "MALFORMED", "proxy"),
        (Reply(b'{"number": 4'), "MALFORMED", "proxy"),
        (Reply({"data": {"repository": {"found": {"edges": 3}}}}), "MALFORMED", "proxy"),
        (HANG, "TIMEOUT", "github.timeoutSeconds"),
    ],
)
def test_each_failure_has_its_remedy(api, box, words, reply, code, remedy):
    box.write(".oracle/config.json", '{"github": {"timeoutSeconds": 0.3}}' if reply is HANG else "{}")
    api.replies = {"/graphql": reply, f"{REPO}/pulls/42": reply}
    error = failure(*words)
    assert error["code"] == f"ORACLE_GITHUB_{code}"
    assert remedy in error["suggestion"]
    assert TOKEN not in str(error)


def test_a_config_that_gh_cannot_read_is_not_blamed_on_the_network(api, box):
    (box.home / ".config/gh/config.yml").mkdir(parents=True)
    assert failure("pr", "list")["message"].startswith("`gh` does not start")


def test_a_signed_out_gh_gets_its_remedy(api, box):
    del box.env["GH_TOKEN"]
    error = failure("pr", "list")
    assert (error["code"], "gh auth login" in error["suggestion"]) == ("ORACLE_GITHUB_AUTH", True)


@pytest.mark.parametrize(
    ("host", "variable"), [("ghe.localhost", "GH_ENTERPRISE_TOKEN"), ("a.ghe.com", "GH_TOKEN")]
)
def test_the_remedy_names_the_variable_that_gh_reads_for_the_host(box, host, variable):
    box.add_script("gh", "raise SystemExit(4)")
    box.env["GH_HOST"] = host
    assert f"set {variable}." in failure("pr", "list", "--repo", "acme/shop")["suggestion"]


def test_a_dropped_connection_is_named(api):
    api.replies["/graphql"] = HANG
    api.closing.set()
    assert failure("pr", "list")["code"] == "ORACLE_GITHUB_UNREACHABLE"


def test_a_missing_gh_gets_its_remedy():
    assert "cli.github.com" in failure("pr", "list", "--repo", "acme/shop")["suggestion"]


def test_settings_that_change_ghs_output_do_no_harm(api, box):
    box.env.update(GH_FORCE_TTY="80", CLICOLOR_FORCE="1", GH_DEBUG="api", GH_PAGER="false")
    assert numbers("pr", "list") == [42]


@pytest.mark.parametrize("words", ["diff", "files", "checks", "review 42 --approve"])
def test_no_warning_counts_a_secret_in_text_that_is_not_shown(api, box, words):
    box.git("checkout", "-b", "tax")
    api.add_pull(42, "tax", title=f"Revoke {KEY}", body=f"It was {KEY}")
    assert not oracle_json("github", "pr", *words.split()).get("warnings")


def test_a_secret_in_a_checks_link_is_blanked(api):
    status = {"context": "ci", "state": "failure", "target_url": f"https://ci.invalid/1?token={KEY}"}
    api.lists[f"commits/{COMMIT}/status"] = [status, status | {"target_url": None}]
    shown = oracle("github", "pr", "checks", "42")
    assert (KEY in shown.out, "1 secret" in shown.err) == (False, True)
