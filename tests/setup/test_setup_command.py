"""`oracle setup-mcp` from the command line, with Oracle's own server on the other end."""

import json
import sysconfig
import tomllib
from pathlib import Path

import pytest

from oracle_mcp import __version__
from oracle_mcp.toolkit.catalogue import entries
from tests.support.drivers import memory_client, oracle, oracle_json, tool_error


def test_by_default_claude_code_gets_every_tool_at_the_top_of_the_repository(box, monkeypatch):
    box.write("src/app.py", "")
    box.commit()
    monkeypatch.chdir(box.repo / "src")
    result = oracle_json("setup-mcp")
    entry = json.loads((box.repo / ".mcp.json").read_text())["mcpServers"]["oracle"]
    assert [entry["command"], *entry["args"]] == result["command"]
    assert Path(entry["command"]).is_absolute()
    assert entry["args"][-2:] == ["--toolsets", "all"]
    assert result["handshake"]["version"] == __version__
    assert result["handshake"]["tools"] >= len(entries())
    assert oracle("setup-mcp", "--remove").out.startswith("Removed")


def test_with_no_script_python_starts_the_server_and_ignores_the_projects_modules(box, monkeypatch):
    other = box.folder / "Zoë's project"
    other.mkdir()
    (other / "click.py").write_text("raise SystemExit('imported from the project')")
    real = sysconfig.get_path
    monkeypatch.setattr(sysconfig, "get_path", lambda name: str(box.bin) if name == "scripts" else real(name))
    ran = oracle("setup-mcp", "--client", "codex", "--cwd", other, "--toolsets", "default,admin")
    assert ran.code == 0, ran.err
    assert "Handshake: " in ran.out
    assert "trust" in ran.out
    entry = tomllib.loads((other / ".codex/config.toml").read_text())["mcp_servers"]["oracle"]
    assert entry["args"] == ["-P", "-m", "oracle_cli.serve", "--toolsets", "default,admin"]


def test_print_gives_a_usable_file_and_shows_nothing_of_the_users(box):
    path = box.write(".cursor/mcp.json", '{"mcpServers": {"db": {"env": {"KEY": "hush-hush"}}}}')
    oracle_json("config", "set", "models.openai/work.apiKeyEnv", "WORK_LLM")
    before = path.read_bytes()
    ran = oracle("setup-mcp", "--client", "cursor", "--print")
    assert list(ran.json["mcpServers"]) == ["oracle"]
    assert ran.json["mcpServers"]["oracle"]["env"]["WORK_LLM"] == "${env:WORK_LLM}"
    assert str(path) in ran.err
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["--client", "emacs"], "claude-code"),
        (["--toolsets", "admn"], "admin"),
        (["--cwd", "nowhere"], "nowhere"),
        (["--remove", "--print"], "--remove"),
    ],
)
def test_bad_arguments_are_refused_before_anything_is_written(box, arguments, named):
    ran = oracle("setup-mcp", *arguments)
    assert (ran.code, named in ran.err, list(box.repo.iterdir())) == (2, True, [])


def test_cwd_is_not_silently_overridden_by_the_environment(box):
    box.env["ORACLE_WORKSPACE_ROOT"] = str(box.repo)
    ran = oracle("setup-mcp", "--cwd", box.home)
    assert (ran.code, "ORACLE_WORKSPACE_ROOT" in ran.err) == (2, True)


@pytest.mark.anyio
async def test_a_model_is_told_to_ask_the_user(box):
    async with memory_client() as client:
        error = await tool_error(client, "oracle_setup_mcp")
    assert "oracle setup-mcp" in error["suggestion"]
    assert list(box.repo.iterdir()) == []


def test_comments_among_the_users_own_hooks_stay(box):
    own = """{
  "hooks": {
    "AfterAgent": [
      // The auditors ask for this.
      {"hooks": [{"type": "command", "command": "audit.sh"}]}
    ]
  },
  "mcpServers": {}
}
"""
    path = box.write(".gemini/settings.json", own)
    assert oracle_json("setup-mcp", "--client", "gemini", "--hooks")["hooks"]["status"] == "added"
    oracle_json("setup-mcp", "--client", "gemini", "--remove")
    assert path.read_text() == own
