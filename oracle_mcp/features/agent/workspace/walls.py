"""Telling the user and the model what the sandbox will stop, or has stopped, and what to do about it."""

import re
from typing import NamedTuple

from oracle_mcp.features.governance.policy import SandboxRules
from oracle_mcp.features.governance.risk import Judgement
from oracle_mcp.features.governance.risk.effects import changes_git, needs_network


class Wall(NamedTuple):
    sign: str
    """How a program complains of it."""
    fact: str
    setting: str


_DISK = Wall(
    "Read-only file system",
    "Only the workspace can be written, and not its .git or .oracle.",
    "list the folder in sandbox.writable",
)
_GIT = _DISK._replace(setting='set sandbox.mode to "none"')
_NETWORK = Wall(
    "Network is unreachable|name resolution|resolve host|ENOTFOUND|EAI_AGAIN",
    "The sandbox has no network.",
    'set sandbox.network to "host"',
)


def ahead(judgement: Judgement, rules: SandboxRules) -> list[Wall]:
    offline = rules.network == "none" and needs_network(judgement)
    return [_GIT] * changes_git(judgement) + [_NETWORK] * offline


def met(judgement: Judgement, rules: SandboxRules, output: str, failed: bool) -> list[Wall]:
    """A pipe can hide the exit code, and Git can fail without a word, so either sign will do."""
    foreseen = [wall for wall in ahead(judgement, rules) if failed or re.search(wall.sign, output)]
    possible = [_DISK] + [_NETWORK] * (rules.network == "none")
    return foreseen or [wall for wall in possible if failed and re.search(wall.sign, output)]


def advice(walls: list[Wall]) -> str:
    return (
        f"{' '.join(wall.fact for wall in walls)} Run it yourself, or {walls[0].setting} in "
        ".oracle/policy.json, run `oracle config trust` and start the run again."
    )
