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
from oracle_mcp.core.paths import expanded, resolved
from oracle_mcp.core.phrases import counted, preview
from oracle_mcp.core.secrets import is_secret_file, redact
from oracle_mcp.features.agent.workspace import history, walls
from oracle_mcp.features.agent.workspace.actions import Action, Bash, Outcome, cut
from oracle_mcp.features.agent.workspace.confining import blinkered_index, confinement, environment
from oracle_mcp.features.agent.workspace.fence import Fence
from oracle_mcp.features.agent.workspace.journal import PULSE_SECONDS, Journal
from oracle_mcp.features.agent.workspace.protection import sandbox_for
from oracle_mcp.features.agent.workspace.raw_objects import why_it_may_expose
from oracle_mcp.features.agent.workspace.watching import Watch
from oracle_mcp.features.governance import refusals, words
from oracle_mcp.features.governance.commands import plain_text
from oracle_mcp.features.governance.policy import Policy
from oracle_mcp.features.governance.risk import Judgement, judge
from oracle_mcp.features.governance.risk.effects import changes_git, files_aimed_at
from oracle_mcp.features.governance.risk.forbidden import forbidden_text

LONGEST_COMMAND = 32_000
_BEYOND_UNDO = "Undo does not take back what it does to Git's index, branches or history."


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
            raise refusals.forbidden(text)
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
        if risk != "high" and (exposing := why_it_may_expose(judgement, self._fence)):
            if not self._asks:
                raise Denied(
                    f"Approvals are off, and {exposing}.",
                    "Name a commit, or an open file as COMMIT:PATH.",
                    code="ORACLE_COMMAND_FORBIDDEN",
                )
            risk, reason = "high", exposing
        payload = {"type": "command", "tool": "bash", "command": command, "cwd": str(self._fence.root)}
        mutates = risk != "low"
        return Action(
            "bash",
            command,
            lambda key, stop: self._run(call, judgement, mutates, key, stop),
            command,
            risk,
            reason,
            payload,
            self._caution(judgement),
        )

    def _caution(self, judgement: Judgement) -> str:
        if self.sandbox.name == "none":
            return f"It runs without a sandbox. {_BEYOND_UNDO * changes_git(judgement)}".strip()
        ahead = walls.ahead(judgement, self._rules.sandbox)
        return (
            f"Even if approved it runs in the sandbox, and will probably fail. {walls.advice(ahead)}"
            if ahead
            else ""
        )

    def _is_within_list(self, command: str) -> bool:
        """In the original the list shuts out all else. That only tightens, so it needs no trust."""
        listed = self._policy.listed_commands()
        return not listed or words.is_listed(command, listed)

    def _check_paths(self, judgement: Judgement) -> None:
        """Refuse outright what plainly names a closed file: the model learns why, and the audit has it."""
        in_git = any(call[0] == "git" and {"show", "cat-file"} & set(call) for call in judgement.calls)
        for writing, places in ((False, judgement.reads), (True, judgement.writes)):
            for place in places:
                if "\0" in place or len(place) > 1000:
                    continue
                # Git's `HEAD:.env` and an option's `--file=.env` name a file too.
                for spelling in {place, re.sub(r"[^/]*[:=]", "", place)}:
                    file = resolved(expanded(spelling))
                    path = self._fence.relative(file)
                    private = any(map(file.is_relative_to, self._fence.private)) or is_secret_file(str(file))
                    committed = in_git and ":" in place and spelling != place
                    if (writing or committed or os.path.lexists(file)) and (
                        path or (private and path is None)
                    ):
                        self._fence.locate(path or str(file), writing=writing)

    def _run(
        self, call: Bash, judgement: Judgement, mutates: bool, key: str, stop: threading.Event
    ) -> Outcome:
        confined = self.sandbox.name != "none"
        watch = Watch(self._aims(judgement))
        with (
            self._journal.watching(key, watch, mutates=mutates, may_write=mutates or not confined),
            self._line(call.command, mutates, _runs_git(judgement)) as (line, env),
            _beating(self._journal.pulse),
        ):
            finished = shell.run(line, cwd=self._fence.root, env=env, seconds=call.timeout / 1000, stop=stop)
        text, failed = self._report(finished, call, _runs_git(judgement)), finished.exit_code != 0
        name, warnings = preview(redact(call.command).text, 100), []
        if confined and (met := walls.met(judgement, self._rules.sandbox, text, bool(finished.exit_code))):
            text += "".join(f"\n[{wall.fact} Tell the user what is left for them to run.]" for wall in met)
            warnings.append(f"`{name}` failed in the sandbox. {walls.advice(met)}")
        if not confined and not failed and changes_git(judgement):
            warnings.append(f"It ran `{name}`. {_BEYOND_UNDO}")
        if watch.foreign:
            files = f"{counted(len(watch.foreign), 'file')} ({preview(', '.join(watch.foreign), 300)})"
            text += f"\n[{files} changed meanwhile, probably by the user's hand. Keep those changes.]"
            warnings.append(
                f"{files} changed while `{name}` ran, which is not expected of it. That is taken for your "
                "own work: it is not in the diff, and undo leaves it unless you add --force."
            )
        return Outcome(text, not failed, warnings)

    def _aims(self, judgement: Judgement) -> list[str] | None:
        if (aimed := files_aimed_at(judgement)) is None:
            return None
        inside = (self._fence.relative(place) for path in aimed for place in (Path(path), resolved(path)))
        return [path for path in inside if path is not None]

    @contextmanager
    def _line(
        self, command: str, writing: bool, runs_git: bool
    ) -> Iterator[tuple[str | list[str], dict[str, str]]]:
        """What to start, and its variables. A command judged to only read is held to that."""
        line = [shutil.which("bash", path=f"{os.defpath}:/usr/local/bin") or "/bin/sh", "-c", command]
        rules = self._rules.sandbox
        with tempfile.TemporaryDirectory(prefix="oracle-", ignore_cleanup_errors=True) as folder:
            scratch = resolved(folder)
            attributes = scratch / "attributes"
            for_git = history.git_variables(self._fence, attributes) if runs_git else {}
            if self.sandbox.name == "none":
                yield command if os.name == "nt" else line, environment(rules, None) | for_git
                return
            blank = self._journal.folder / "blank"
            blank.touch()
            with confinement(self._fence, rules, writing=writing) as plan:
                if self.sandbox.name == "bubblewrap":
                    plan.replaced = blinkered_index(self._fence, plan, scratch)
                    plan.visible.append(attributes)
                else:
                    plan.writable.append(scratch)
                temporary = folder if self.sandbox.name == "seatbelt" else "/tmp"
                yield self.sandbox.wrap(line, plan, blank), environment(rules, temporary) | for_git

    def _report(self, finished: shell.Finished, call: Bash, runs_git: bool) -> str:
        text = plain_text(finished.output)
        text = history.without_closed_patches(text, self._fence) if runs_git else text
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
        return "\n".join(rows)


def _runs_git(judgement: Judgement) -> bool:
    return any(call[0] == "git" for call in judgement.calls)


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
