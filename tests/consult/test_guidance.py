"""Souls, skills and profiles."""

import json

import pytest

from tests.support.drivers import oracle, oracle_json


def dry(*flags):
    return oracle_json("ask", "Why?", "--dry-run", *flags)


def users_file(box, relative, content):
    path = box.oracle_home / relative
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())


def test_each_built_in_soul_and_skill_changes_the_prompt(model):
    skills = [item["name"] for item in oracle_json("skill", "list")["items"]]
    flags = [
        [],
        *(["--soul", name] for name in ("engineer", "socratic", "witty")),
        *(["--skill", name] for name in skills),
    ]
    assert {"review", "debug", "architecture", "tests", "security"} <= set(skills)
    assert len({dry(*flag)["prompt"] for flag in flags}) == len(flags)
    assert oracle_json("skill", "info", "review")["system_prompt"] in dry("--skill", "review")["prompt"]


@pytest.mark.parametrize("flag", ["--soul", "--skill", "--profile"])
@pytest.mark.parametrize("name", ["unknown", "../config"])
def test_an_unknown_name_is_an_error(model, flag, name):
    ran = oracle("ask", "Why?", flag, name)
    assert (ran.code, f"named {name}" in ran.err, model.requests) == (2, True, [])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_users_soul_wins_however_it_was_saved(box, model, encoding):
    box.write(".oracle/souls/café.md", "The project's voice.")
    users_file(box, "souls/Cafe\u0301.md", "Sé breve.\r\nSiempre.\r\n".encode(encoding))
    result = dry("--soul", "café")
    assert "Sé breve.\nSiempre.\n\n" in result["prompt"]
    assert str(box.oracle_home) in result["receipt"]["guidance"][0]


def test_a_skill_in_the_originals_format_brings_its_files_and_model(box, model):
    box.write("a.sql", "select 1;\n")
    skill = {"name": "sql", "description": "d", "systemPrompt": "Mind the joins.", "model": "openai/sql"}
    box.write(".oracle/skills/sql.json", json.dumps(skill | {"filePatterns": ["**/*.sql", "**/*.prisma"]}))
    result = dry("--skill", "sql")
    assert ("Mind the joins." in result["prompt"], result["model"]) == (True, "openai/sql")
    assert [item["path"] for item in result["receipt"]["files"]] == ["a.sql"]


def test_a_projects_files_cannot_leak_others_or_choose_a_download(box, model):
    (box.folder / "private.md").write_text("private")
    box.write(".oracle/skills/fetch.json", json.dumps({"systemPrompt": "x", "model": "local/some/download"}))
    (box.repo / ".oracle/skills/leak.md").symlink_to(box.folder / "private.md")
    assert [oracle("ask", "Why?", "--skill", name).code for name in ("leak", "fetch")] == [3, 3]


def test_a_broken_skill_is_reported_beside_the_others(box):
    box.write(".oracle/skills/broken.json", '{"description": "no prompt"}')
    listed = oracle_json("skill", "list")
    assert "broken.json" in listed["warnings"][0]
    assert "systemPrompt" in listed["warnings"][0]
    assert listed["total"] > 0


def test_a_profile_bundles_a_skill_and_a_model_and_flags_win(box, model):
    register = ["oracle", "register", "--name", "coding", "--skill", "review", "--model"]
    oracle_json(*register, "auto")
    assert dry("--profile", "coding")["model"] == "openai/stand-in"
    assert "--force" in oracle(*register, "openai/other").err
    oracle_json(*register, "openai/other", "--force")
    assert dry("--profile", "coding")["prompt"] == dry("--skill", "review")["prompt"]
    assert [dry("--profile", "coding", *flag)["model"] for flag in ([], ["-m", "openai/x"])] == [
        "openai/other",
        "openai/x",
    ]
    oracle_json("oracle", "remove", "coding")
    assert oracle_json("oracle", "list")["total"] == 0


def test_a_profile_of_the_original_oracle_opens(box, model):
    profile = {
        "name": "old",
        "skill": "debug",
        "provider": "openai",
        "model": "m",
        "systemPrompt": "Be brief.",
    }
    users_file(box, "oracles/old.json", profile | {"memory": True, "createdAt": "2026-01-01T00:00:00.000Z"})
    result = dry("--profile", "old")
    assert (result["model"], "Be brief." in result["prompt"]) == ("openai/m", True)


@pytest.mark.parametrize(
    "flags",
    [["--name", "../x"], ["--name", "x", "--skill", "unknown"], ["--name", "x", "--model", "nonsense"]],
)
def test_a_bad_profile_is_not_saved(box, flags):
    assert oracle("oracle", "register", *flags).code == 2
    assert not (box.oracle_home / "oracles").exists()


@pytest.mark.parametrize("line_end", ["\n", " \n"])
def test_front_matter_describes_a_skill_and_stays_out_of_the_prompt(box, model, line_end):
    lines = ["---", "name: sql", 'description: "Check queries"', "---", "", "Mind the joins."]
    box.write(".oracle/skills/sql.md", line_end.join(lines))
    skill = oracle_json("skill", "info", "sql")
    assert (skill["description"], skill["system_prompt"]) == ("Check queries", "Mind the joins.")
