"""The bash tool."""

import os
import re
import shutil
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

from oracle_mcp.adapters import shell
from oracle_mcp.adapters.sandbox import Sandbox
from oracle_mcp.core.errors import BadInput, Denied, TooLarge
from oracle_mcp.core.secrets import is_secret_file, redact
from oracle_mcp.features.agent.workspace.actions import Action, Bash, Outcome, cut
from oracle_mcp.features.agent.workspace.confining import blinkered_index, confinement, environment
from oracle_mcp.features.agent.workspace.fence import Fence
from oracle_mcp.features.agent.workspace.journal import PULSE_SECONDS, Journal
from oracle_mcp.features.agent.workspace.protection import sandbox_for
from oracle_mcp.features.agent.workspace.steering import expanded, resolved
from oracle_mcp.features.governance import words
from oracle_mcp.features.governance.policy import Policy
from oracle_mcp.features.governance.risk import Judgement, judge
from oracle_mcp.features.governance.risk.forbidden import forbidden_text

LONGEST_COMMAND = 32_000
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_WALLS = {
    "Read-only file system": "Only the workspace can be written, and not its .git or .oracle.",
    "Network is unreachable|name resolution|resolve host|ENOTFOUND|EAI_AGAIN": "The sandbox has no network.",
}


class Shell:
    def __init__(self, fence: Fence, policy: Policy, journal: Journal, asks: bool) -> None:
        self._asks = asks
        self._fence = fence
        self._rules = policy.rules
        self._policy = policy
        self._journal = journal

    @cached_property
    def sandbox(self) -> Sandbox:
        return sandbox_for(self._fence.root, self._policy)

    def bash(self, call: Bash) -> Action:
        command = call.command
        if len(command) > LONGEST_COMMAND:
            raise TooLarge(f"A command may have {LONGEST_COMMAND:,} characters.", "Put it in a script.")
        if re.search("[\0\ud800-\udfff]", command) or not command.strip():
            raise BadInput("That is not a usable command.", "Give it as plain text.")
        judgement = judge(command, str(self._fence.root))
        if text := forbidden_text(command, judgement, self._rules.forbidden_commands):
            raise Denied(
                f"The policy forbids commands that hold `{text}`.",
                "Use another command. No approval can allow this one.",
                code="ORACLE_COMMAND_FORBIDDEN",
            )
        self._check_paths(judgement)
        if self.sandbox.name == "none" and self._rules.sandbox.mode in ("required", "docker"):
            raise Denied(
                f"The policy requires a sandbox, and {self.sandbox.problem}.",
                "Do without commands, and tell the user.",
                code="ORACLE_SANDBOX_UNAVAILABLE",
            )
        risk, reason = judgement.risk, judgement.reason
        within_list = self._is_within_list(command)
        if not within_list and not self._asks:
            raise Denied(
                "The policy's allowedCommands does not list this command, and approvals are off.",
                f"Use one of: {', '.join(self._policy.listed_commands())}.",
                code="ORACLE_COMMAND_FORBIDDEN",
            )
        if risk == "high" and words.is_listed(command, self._rules.allowed_commands):
            risk, reason = "medium", ""
        elif risk != "high" and not within_list:
            risk, reason = "high", "allowedCommands does not list it"
        payload = {"type": "command", "tool": "bash", "command": command, "cwd": str(self._fence.root)}
        mutates = risk != "low"
        return Action(
            "bash",
            command,
            lambda key, stop: self._run(call, mutates, key, stop),
            command,
            risk,
            reason,
            payload,
        )

    def _is_within_list(self, command: str) -> bool:
        """In the original the list shuts out all else. That only tightens, so it needs no trust."""
        listed = self._policy.listed_commands()
        return not listed or words.is_listed(command, listed)

    def _check_paths(self, judgement: Judgement) -> None:
        """Refuse outright what plainly names a closed file: the model learns why, and the audit has it."""
        for writing, places in ((False, judgement.reads), (True, judgement.writes)):
            for place in places:
                if "\0" in place or len(place) > 1000:
                    continue
                # Git's `HEAD:.env` and an option's `--file=.env` name a file too.
                for spelling in {place, re.sub(r"[^/]*[:=]", "", place)}:
                    file = resolved(expanded(spelling))
                    path = self._fence.relative(file)
                    private = any(map(file.is_relative_to, self._fence.private)) or is_secret_file(str(file))
                    if (writing or os.path.lexists(file)) and (path or (private and path is None)):
                        self._fence.locate(path or str(file), writing=writing)

    def _run(self, call: Bash, mutates: bool, key: str, stop: threading.Event) -> Outcome:
        confined = self.sandbox.name != "none"
        with (
            self._journal.watching(key, mutates=mutates, may_write=mutates or not confined) as changed,
            self._line(call.command, mutates) as (line, scratch),
            _beating(self._journal.pulse),
        ):
            env = environment(self._rules.sandbox, scratch)
            finished = shell.run(line, cwd=self._fence.root, env=env, seconds=call.timeout / 1000, stop=stop)
        return Outcome(self._report(finished, call), finished.exit_code == 0, changed)

    @contextmanager
    def _line(self, command: str, writing: bool) -> Iterator[tuple[str | list[str], str | None]]:
        """What to start, and its temporary folder. A command judged to only read is held to that."""
        line = [shutil.which("bash", path=f"{os.defpath}:/usr/local/bin") or "/bin/sh", "-c", command]
        if self.sandbox.name == "none":
            yield command if os.name == "nt" else line, None
            return
        blank = self._journal.folder / "blank"
        blank.touch()
        with (
            confinement(self._fence, self._rules.sandbox, writing=writing) as plan,
            tempfile.TemporaryDirectory(prefix="oracle-", ignore_cleanup_errors=True) as scratch,
        ):
            if self.sandbox.name == "bubblewrap":
                plan.replaced = blinkered_index(self._fence, plan, Path(scratch))
            else:
                plan.writable.append(resolved(scratch))
            yield self.sandbox.wrap(line, plan, blank), scratch if self.sandbox.name == "seatbelt" else "/tmp"

    def _report(self, finished: shell.Finished, call: Bash) -> str:
        text = _COLOUR.sub("", finished.output.decode(errors="replace")).replace("\r\n", "\n")
        text = redact(text).text.replace("\0", "\ufffd").rstrip("\n")
        rows = ["[The start of the output is cut.]"] if finished.cut else []
        rows += [cut(text, "Filter the output to see them.")] if text else []
        if finished.ended == "timed_out":
            rows.append(
                f"[Timed out after {call.timeout:,} milliseconds, and ended with all that it started.]"
            )
        elif finished.ended == "cancelled":
            rows.append("[Cancelled before it finished.]")
        else:
            rows.append(f"[Exit code {finished.exit_code}]")
        if finished.exit_code and self.sandbox.name != "none":
            rows += [f"[{advice}]" for sign, advice in _WALLS.items() if re.search(sign, text)]
        return "\n".join(rows)


@contextmanager
def _beating(pulse: Path) -> Iterator[None]:
    over = threading.Event()

    def beat() -> None:
        while not over.wait(PULSE_SECONDS):
            with suppress(OSError):
                pulse.touch()

    pulse.touch()
    threading.Thread(target=beat, daemon=True).start()
    try:
        yield
    finally:
        over.set()
