"""What the Control Center asks of the tools. Every method blocks."""

import time
from dataclasses import dataclass
from typing import Any, Literal, cast, get_args

from oracle_cli.output import inert
from oracle_mcp.core.caller import shell_caller
from oracle_mcp.core.errors import OracleError
from oracle_mcp.toolkit.call import Outcome, call
from oracle_mcp.toolkit.context import Context
from oracle_mcp.toolkit.display import Rendered
from oracle_mcp.tools.control_center import Screen
from oracle_mcp.tools.shared.panels import Panel, Row, ViewName

Decision = Literal["approve", "reject"]
Tone = Literal["good", "attention", "bad"]

VIEW_NAMES: tuple[ViewName, ...] = get_args(ViewName)
_USUAL_ROWS = 100
_WORDS: dict[Tone, str] = {
    "good": "active,healthy,completed,done,fresh,running",
    "attention": "waiting,waiting approval,review,pending,planned,degraded,drifted,stale,blocked,medium,"
    "partial failure,unfinished",
    "bad": "error,failed,interrupted,missing,denied,high,unresponsive,unapproved",
}
TONES: dict[str, Tone] = {word: tone for tone, words in _WORDS.items() for word in words.split(",")}
"""By a row's first cell."""


@dataclass(frozen=True)
class Sight:
    project: str
    waiting: int
    panel: Panel
    trouble: str
    """Warnings, or why the view is out of date."""


@dataclass(frozen=True)
class Request:
    """What a person was shown before deciding."""

    id: str
    text: str
    version: str


class Desk:
    def __init__(self, arguments: dict[str, Any]) -> None:
        self._limit = arguments.get("limit", _USUAL_ROWS)
        # A bad argument or database is an ordinary error, before the screen is taken over.
        screen = cast(Screen, _call("oracle_control", {"view": "overview"} | arguments).result)
        self.actor: str | None = arguments.get("actor")
        self.first = _sight(screen, "")
        self._latest = self.first
        self.pause = 1.0
        """Seconds until the next look. A slow database is asked less often."""

    def look(self, view: ViewName) -> Sight:
        started = time.monotonic()
        try:
            outcome = _call("oracle_control", {"view": view, "limit": self._limit})
            self._latest = _sight(cast(Screen, outcome.result), " ".join(outcome.warnings))
        except OracleError as error:
            known = self._latest
            panel = (
                known.panel if known.panel.name == view else Panel(name=view, summary="", columns=[], rows=[])
            )
            return Sight(known.project, known.waiting, panel, f"Not live. {explained(error)}")
        finally:
            self.pause = min(max(1.0, 10 * (time.monotonic() - started)), 10)
        return self._latest

    def detail(self, row: Row) -> Rendered:
        if row.opens is None:
            return Rendered("\n".join(row.cells))
        try:
            shown = _call(*row.opens).render()
        except OracleError as error:
            return Rendered(explained(error))
        return Rendered(inert(shown.body), shown.markdown, inert(shown.notes))

    def request(self, row: Row) -> Request:
        outcome = _call("oracle_approval_show", {"id": row.id})
        return Request(row.id, inert(outcome.render().body), outcome.to_json()["version"])

    def decide(self, request: Request, decision: Decision, note: str) -> str:
        arguments = {"id": request.id, "version": request.version, "note": note, "by": self.actor}
        outcome = _call(f"oracle_approval_{decision}", arguments)
        status = outcome.to_json()["status"]
        said = "Your vote is counted; it needs more." if status == "pending" else f"{request.id} is {status}."
        return inert(" ".join([said, *outcome.warnings]))


def explained(error: OracleError) -> str:
    return inert(f"{error.message} {error.suggestion}")


def _call(name: str, arguments: dict[str, Any]) -> Outcome:
    return call(name, arguments, Context(shell_caller()))


def _sight(screen: Screen, trouble: str) -> Sight:
    panel = screen.panels[0]
    panel.summary = inert(" ".join(panel.summary.split()))
    for row in panel.rows:
        row.cells = [inert(cell) for cell in row.cells]
    return Sight(
        inert(" ".join(screen.project.split())), screen.waiting, panel, inert(" ".join(trouble.split()))
    )
