"""Gemini CLI in headless mode, able only to list its own empty folder."""

import json
import re
from pathlib import Path
from typing import Any

from oracle_mcp.adapters import process
from oracle_mcp.adapters.models.cli_run import CliBackend, CliRun, with_text
from oracle_mcp.adapters.models.coding_clis import GEMINI_CLI, gemini_home
from oracle_mcp.adapters.models.protocol import Usage

# It cuts longer input with only a warning.
_LONGEST_PROMPT = 8 * 1024 * 1024
_SIGNED_OUT_EXIT = 41
_WORKSPACE_SETTINGS = {
    # With no tool at all it sends an empty declaration, which the API may refuse.
    "tools": {"core": ["list_directory"], "discoveryCommand": "", "sandbox": False},
    "mcp": {"serverCommand": ""},
    "hooksConfig": {"enabled": False},
    "skills": {"enabled": False},
    "experimental": {"enableAgents": False},
    "ide": {"enabled": False},
    # It reads GEMINI.md whatever is named here, but no longer the other names that the user gave.
    "context": {"includeDirectoryTree": False, "fileName": "GEMINI.md"},
}


class GeminiCliRun(CliRun):
    cli = GEMINI_CLI
    # It echoes the prompt, and may exit with the answer still queued behind it.
    needs_spool = True

    def arguments(self) -> list[str]:
        self.file(f"{self.cwd.name}/.gemini/settings.json", json.dumps(_WORKSPACE_SETTINGS))
        # Otherwise an `@path` in the prompt could bring in the file above, and rewrite the prompt.
        self.file(f"{self.cwd.name}/.geminiignore", "*\n")
        return [
            *("--output-format", "stream-json", "--approval-mode", "default", "--extensions", "none"),
            *("--allowed-mcp-server-names", self.folder.name),
            *(("--model", self.route.model) if self.route.model else ()),
        ]

    def environment(self) -> dict[str, str]:
        return {
            "GEMINI_SYSTEM_MD": self.file("system.md", self.request.system),
            # It reads the settings of a trusted folder only, and this folder holds nothing but ours.
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
            "GEMINI_CLI_NO_RELAUNCH": "true",
            "NO_BROWSER": "true",
        }

    def own_instructions(self) -> list[Path]:
        return with_text(gemini_home(), "GEMINI.md")

    def stdin(self) -> bytes:
        prompt = super().stdin()
        self.within(len(prompt), _LONGEST_PROMPT, "bytes")
        return prompt

    def on_event(self, event: dict[str, Any]) -> None:
        match event:
            case {"type": "message", "role": "assistant", "content": str(more)}:
                self.text += more
                self.listener.text(more)
            case {"type": "error", "severity": "error"}:
                self.error = str(event.get("message", ""))
            case {"type": "error", "message": str(message)} if message.startswith("Loop detected"):
                # It goes on to report a success.
                self.looped = True
            case {"type": "result"}:
                self.ended = True
                counts = event.get("stats") or {}
                if read := counts.get("input_tokens"):
                    # Its output count leaves out thinking, which the total includes.
                    written = max(counts.get("output_tokens", 0), counts.get("total_tokens", 0) - read)
                    self.usage = Usage(input_tokens=read, output_tokens=written)
                # A small model may have been asked first which one to use.
                self.answered_by = next(reversed(counts.get("models") or {}), None)
                if event.get("status") != "success":
                    self.error = (event.get("error") or {}).get("message") or self.error or ""

    def on_exit(self, finished: process.Finished) -> None:
        statuses = re.findall(r"\bstatus: (\d{3})\b", finished.stderr)
        self.status = int(statuses[-1]) if statuses else None
        if finished.exit_code == _SIGNED_OUT_EXIT:
            self.status = 401


BACKEND = CliBackend(GeminiCliRun)
