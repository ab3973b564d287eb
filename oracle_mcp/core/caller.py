"""Who is calling. Entry points build a `Caller`; arguments never do."""

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from oracle_mcp.core.errors import Denied

if TYPE_CHECKING:
    from datetime import datetime

# Set for every program that Oracle starts on a model's behalf.
CHILD_MARKER = "ORACLE_CHILD"
# The `client` of a call from the web dashboard.
DASHBOARD = "dashboard"

Role = Literal["operator", "model", "member"]
Interface = Literal["cli", "mcp", "http"]

_CLIENT_NAMES = {"claude": "claude-code", "codex": "codex", "gemini": "gemini-cli", "cursor": "cursor"}
_CLIENT_MARKERS = {"CLAUDECODE": "claude-code", "CODEX_THREAD_ID": "codex", "GEMINI_CLI": "gemini-cli"}
_SESSION_VARIABLES = ("ORACLE_SESSION", "CLAUDE_CODE_SESSION_ID", "CODEX_THREAD_ID")
AGENT_VARIABLES = frozenset({*_CLIENT_MARKERS, *_SESSION_VARIABLES, "CLAUDE_PROJECT_DIR"})
"""What ties a process to one agent's session, and so must not pass to one that serves everybody."""


@dataclass(frozen=True)
class Membership:
    """What a remote token makes its holder."""

    token_id: str
    project: str
    agent: str
    role: str
    """A label, such as `lead`. It grants nothing."""
    expires_at: "datetime | None" = None


@dataclass(frozen=True)
class Caller:
    role: Role
    interface: Interface
    client: str | None = None
    """The coding agent behind the call, such as `claude-code`, where it is known."""
    session: str | None = None
    toolsets: frozenset[str] | None = None
    """The toolsets that this connection enabled; None means all."""
    membership: Membership | None = None
    """Set for the role `member`, and no other."""

    @property
    def is_person(self) -> bool:
        """Stricter than the operator's role: a coding client's shell is most likely run by its model."""
        return self.role == "operator" and self.client in (None, DASHBOARD)

    @property
    def label(self) -> str:
        """What the audit chain calls a caller that gave no name."""
        return self.client or self.role


def member_caller(membership: Membership, interface: Interface, client: str | None = None) -> Caller:
    return Caller("member", interface, client, membership=membership)


def require_own_terminal(caller: Caller, action: str, command: str) -> None:
    """For what releases a model's command. A coding client's shell is most likely run by that model."""
    if caller.interface == "cli" and caller.client:
        raise Denied(
            f"Only a person may {action}, and this shell belongs to {caller.client}.",
            f"Ask the user to run `oracle {command}` in their own terminal.",
        )


def started_by_oracle() -> bool:
    return bool(os.environ.get(CHILD_MARKER))


def session_from_environment() -> str | None:
    return next((os.environ[name] for name in _SESSION_VARIABLES if os.environ.get(name)), None)


def client_named(announced: str) -> str:
    """The usual name of the client that announced itself so in an MCP handshake."""
    return next((name for word, name in _CLIENT_NAMES.items() if word in announced.lower()), announced)


def shell_caller() -> Caller:
    return Caller(
        role="model" if started_by_oracle() else "operator",
        interface="cli",
        client=next((name for marker, name in _CLIENT_MARKERS.items() if os.environ.get(marker)), None),
        session=session_from_environment(),
    )
