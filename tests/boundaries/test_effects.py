"""Whose a change is, what the sandbox will stop, and what Git's history may show."""

import os
import sys
from pathlib import Path

import pytest

from oracle_mcp.adapters import shell
from oracle_mcp.core.errors import Denied
from oracle_mcp.core.project import find_project
from oracle_mcp.core.settings.schema import Settings
from oracle_mcp.features.agent.workspace import Workspace
from oracle_mcp.features.governance.risk import effects, judge
from tests.boundaries.support import posix_only, set_policy, tree

pytestmark = posix_only
LINES = "".join(f"line {n}\n" for n in range(20))


@pytest.mark.parametrize(
    ("command", "aims"),
    [
        ("python -m pytest -x 2>&1 | tail", []),
        ("source .venv/bin/activate && uv run pytest > out.log", ["/workspace/out.log"]),
        ("cd web && npm run test:unit && npx tsc --noEmit", []),
        ("make test; go vet ./...; cargo fmt --check; ruff check .; python tests/test_a.py", []),
        ("sed -i s/a/b/ a.py && mypy", ["/workspace/a.py"]),
        ("(cd web && npm test); sed -i s/a/b/ a.py", ["/workspace/a.py"]),
        ("cd web; (cd a; (cd b); touch x); touch y", ["/workspace/web/a/x", "/workspace/web/y"]),
        ("echo $(cd web; pwd); touch a.py", ["/workspace/a.py"]),
        ("pushd web; npm test; popd; touch a.py", ["/workspace/a.py"]),
        ("sed -i s/a/b/ *.py", None),
        ("find . -name '*.py' -exec sed -i s/a/b/ {} +", None),
        ("ruff check --fix .", None),
        ("pytest --snapshot-update", None),
        ("jest -u", None),
        ("npm run test:update", None),
        ("make format test", None),
        ("python -m black .", None),
        ("python generate.py && pytest", None),
        ("git apply fix.patch", None),
        ("tar xf a.tar", None),
    ],
)
def test_what_a_command_sets_out_to_write(command, aims):
    assert effects.files_aimed_at(judge(command)) == aims


@pytest.mark.parametrize(
    ("command", "git", "network"),
    [
        ("git commit -m push", True, False),
        ("git stash push", True, False),
        ("git -C web push origin main", False, True),
        ("git pull", True, True),
        ("git -c color.ui=never log; git branch -a; git stash list; pip list; npm test", False, False),
        ("python -m pip install x", False, True),
    ],
)
def test_what_a_command_needs(command, git, network):
    assert (effects.changes_git(judge(command)), effects.needs_network(judge(command))) == (git, network)


def test_what_the_user_saves_during_a_test_stays_theirs(box, agent, monkeypatch):
    box.write("a.py", LINES)
    box.write("dirty.txt", "mine\n")
    before = tree(box.repo)
    agent.edit("a.py", "line 1\n", "the run's\n")
    run = shell.run

    def while_the_user_saves(*args, **options):
        box.write("a.py", (box.repo / "a.py").read_text() + "saved\n")
        box.write("dirty.txt", "mine, and more\n")
        box.write("new.py", "saved\n")
        return run(*args, **options)

    with monkeypatch.context() as patch:
        patch.setattr(shell, "run", while_the_user_saves)
        outcome = agent.bash("pytest --version; echo passed > report.md")
    assert "report.md" in agent.changed()
    assert "3 files (a.py, dirty.txt, new.py) changed while" in outcome.warnings[0]
    assert "saved" not in agent.journal("diff")
    assert (
        agent.refusal("edit_file", path="a.py", old_string="saved", new_string="").code
        == "ORACLE_FILE_CHANGED"
    )

    undone = agent.undo()
    assert (undone.merged, undone.removed) == (["a.py"], ["report.md"])
    assert [item.path for item in undone.kept] == ["a.py", "dirty.txt", "new.py"]
    saved = [(box.repo / name).read_text() for name in ("a.py", "dirty.txt", "new.py")]
    assert saved == [LINES + "saved\n", "mine, and more\n", "saved\n"]
    assert not agent.undo(force=True).kept
    assert tree(box.repo) == before


def test_what_tests_leave_behind_is_theirs_each_time(box, agent):
    box.env["PATH"] += os.pathsep + str(Path(sys.executable).parent)
    box.write("test.log", "old")
    box.write(
        "test_a.py",
        "import os\nos.makedirs('report', exist_ok=True)\n"
        "for name in ('test.log', 'results.json', 'report/page.js'):\n    open(name, 'a').write('x')\n",
    )
    before = tree(box.repo)
    for _ in range(2):
        assert not agent.bash("python test_a.py").warnings
        assert agent.changed() == ["report/page.js", "results.json", "test.log"]
    assert not agent.undo().kept
    assert tree(box.repo) == before


def test_a_new_environment_is_one_line_of_the_diff_and_is_undone(box, agent):
    before = tree(box.repo)
    agent.bash(
        "mkdir -p env/lib node_modules/x; echo 1 > env/pyvenv.cfg; touch env/lib/a node_modules/x/a env.py"
    )
    assert [change.path for change in agent.journal("changes")] == ["env/", "node_modules/", "env.py"]
    assert agent.journal("diff").count("env/") == 1
    agent.undo()
    assert tree(box.repo) == before


@pytest.mark.parametrize("kind", ["agent", "confined"])
def test_history_does_not_show_a_closed_file(box, request, kind):
    agent = request.getfixturevalue(kind)
    box.git("init")
    set_policy(box, forbiddenGlobs=["customers/", "db/*.sql", "config.php"])
    for path in ("a/Customers/b c.csv", "db/dump.sql", ".env.local", "old/server.key", "config.php"):
        box.write(path, "hush\n")
    box.write(".env.example", "example\n")
    box.write("plain.txt", "plain\n")
    box.git("add", "-A")
    box.git("commit", "-m", "All")
    (box.repo / "old/server.key").unlink()
    for command in ("git log -p | cat -n", "git grep . HEAD", "git archive HEAD"):
        text = agent.bash(command).text
        assert ("hush" in text, "plain" in text, "example" in text) == (False, True, True), command
    assert agent.refusal("bash", command="git show HEAD:old/server.key").code == "ORACLE_PATH_FORBIDDEN"
    box.write(".gitattributes", "*.php diff=php\n")
    box.git("config", "diff.noprefix", "true")
    text = agent.bash("git show").text
    assert ("hush" in text, "+plain" in text, "config.php are left out" in text) == (False, True, True)


def test_reading_gits_objects_directly_needs_approval_once_a_closed_file_is_among_them(box, agent):
    box.write("plain.txt", "plain\n")
    box.write("db/dump.sql", "hush\n")
    box.commit()
    commit, blob, folder = box.git("rev-parse", "HEAD", "HEAD:db/dump.sql", "HEAD:db").split()
    box.git("tag", "-m", "Kept", "kept", blob)
    box.git("rm", "-r", "db")
    box.commit()
    raw = [f"git cat-file -p {blob}", f"git -C . cat-file blob {blob[:5]}", "git show kept"]
    raw += [f"git grep . {folder}", f"git diff HEAD:plain.txt..{blob}", "git grep . HEAD~:db"]
    raw += ["git cat-file --batch --batch-all-objects", "git log -pa | cat -n", "git blame HEAD~ db/dump.sql"]
    raw += ["git show $(git ls-tree -r HEAD~ | cut -c13-52)", "git log -L1,1:db/dump.sql HEAD~"]
    raw += ["git diff HEAD:plain.txt HEAD~:db/dump.sql"]
    usual = [f"git show {commit}", f"git cat-file -p {commit[:8]}", f"git cat-file -t {blob}"]
    usual += ["git show HEAD:plain.txt", "git diff HEAD~..HEAD -- .", "git log --all -Sname", "git grep a"]

    def risks(commands):
        with agent.open() as workspace:
            return {line: workspace.prepare("bash", {"command": line}).risk for line in commands}

    assert risks(raw) == dict.fromkeys(raw, "low")
    set_policy(box, forbiddenGlobs=["db/*.sql"])
    assert risks(raw + usual) == dict.fromkeys(raw, "high") | dict.fromkeys(usual, "low")
    assert "db/dump.sql" in agent.prepare("bash", command=raw[0]).reason
    with Workspace(find_project(), Settings(), "run", asks=False) as unasked, pytest.raises(Denied):
        unasked.prepare("bash", {"command": raw[0]})


def test_the_users_own_attributes_still_apply(box, agent):
    box.git("init")
    (box.home / ".config/git").mkdir(parents=True, exist_ok=True)
    (box.home / ".config/git/attributes").write_text("*.txt mine")
    assert "mine: set" in agent.bash("git check-attr mine a.txt").text


def test_the_user_is_told_what_the_sandbox_stops_before_and_after(box, confined):
    box.git("init")
    box.write("a.txt", "a")
    assert 'sandbox.network to "host"' in confined.prepare("bash", command="git push").caution
    assert not confined.prepare("bash", command="rm a.txt").caution
    (warning,) = confined.bash("git add -A 2>&1 | cat").warnings
    assert all(text in warning for text in ("failed in the sandbox", "Run it yourself", "config trust"))
    set_policy(box, trusted=True, sandbox={"mode": "none"})
    added = confined.bash("git add -A")
    assert added.ok
    assert "Undo does not take back" in added.warnings[0]
