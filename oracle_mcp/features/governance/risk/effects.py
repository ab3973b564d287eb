"""What a command is expected to change and to need. These are forecasts for the user, never a boundary."""

import re
from itertools import pairwise

from oracle_mcp.features.governance.risk import options, programs
from oracle_mcp.features.governance.risk.judging import Judgement
from oracle_mcp.features.governance.risk.levels import READS, words_in
from oracle_mcp.features.governance.risk.options import has_option, operands
from oracle_mcp.features.governance.risk.parsing import UNKNOWN
from oracle_mcp.features.governance.risk.programs import names

_CHECKERS = names(
    """pytest py.test unittest doctest coverage tox nox mypy pyright flake8 pylint bandit jest vitest mocha
    ava eslint stylelint ctest rspec phpunit phpstan shellcheck staticcheck yamllint"""
)
_CHECKING_TASKS = names("test tests runtests check typecheck vet clippy nextest bench")
_REWRITING = re.compile(r"-u|--?(?:[\w-]*-)?(?:fix|write|update|regen|bless|accept|record|snapshot).*")
_WRITES_AS_NAMED = names("mkdir touch tee source .")
_ONLINE = names("curl wget ssh scp sftp rsync gh glab kubectl helm aws gcloud az twine apt apt-get brew uvx")
_ONLINE_ACTIONS = names("install i ci add get update upgrade sync download publish")
_PACKAGERS = names("pip pipx uv poetry npm pnpm yarn bun cargo go gem bundle composer")
_ONLINE_GIT = names("push pull fetch clone ls-remote")
_RECORDING_GIT = names(
    """add am bisect branch checkout cherry-pick commit fetch merge mv pull rebase reset restore revert rm
    stash switch tag worktree"""
)


def files_aimed_at(judgement: Judgement) -> list[str] | None:
    """All that a command which reads, tests or checks sets out to write. None if it may rewrite anything."""
    if any(re.search(rf"[*?\[{{{UNKNOWN}]", path) for path in judgement.writes):
        return None
    harmless = judgement.risk != "high" and all(map(_only_checks, judgement.calls))
    return judgement.writes if harmless or judgement.risk == "low" else None


def changes_git(judgement: Judgement) -> bool:
    """Whether it would write to an existing repository's index, branches or history."""
    return any(
        git_action(call) in _RECORDING_GIT and options.git(call[1:]) != READS for call in judgement.calls
    )


def needs_network(judgement: Judgement) -> bool:
    return any(
        (name in _ONLINE and "--version" not in rest)
        or git_action([name, *rest]) in _ONLINE_GIT
        or (name in _PACKAGERS and _ONLINE_ACTIONS.intersection(operands(rest)[:2]))
        for name, *rest in judgement.calls
    )


def git_action(call: list[str]) -> str | None:
    words = [word for before, word in pairwise(call) if before not in ("-c", "-C")]
    return next(iter(operands(words)), None) if call[0] == "git" else None


def _only_checks(call: list[str]) -> bool:
    name, *rest = call
    # What a wrapper runs is among the calls too.
    wraps = name in programs.WRAPPERS or " ".join(call[:2]) in programs.WRAPPERS
    if wraps or name in programs.READERS or name in _WRITES_AS_NAMED:
        return True
    if name == "git":
        return options.git(rest) == READS
    if name.startswith("py") and rest[:1] == ["-m"]:
        return True
    if any(map(_REWRITING.fullmatch, rest)):
        return False
    if name in _CHECKERS or has_option(rest, ("--check", "--noEmit", "--test")):
        return True
    tasks = [word for word in operands(rest) if word not in ("run", "manage.py")]
    if name not in programs.TASK_RUNNERS:
        tasks = tasks[:1] if name in (*programs.SUBCOMMANDS, *programs.INTERPRETERS, "ruff") else []
    return bool(tasks) and all(_is_check(task.rpartition("/")[2]) for task in tasks)


def _is_check(task: str) -> bool:
    words = words_in(task)
    return bool(_CHECKING_TASKS.intersection(words[:1])) and not {"fix", "update"}.intersection(words)
