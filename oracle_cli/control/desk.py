"""What the Control Center asks of the tools. Every method blocks."""

import time
from dataclasses import dataclass, replace
from typing import Any, Literal, cast, get_args

from oracle_mcp.core.caller import shell_caller
from oracle_mcp.core.errors import OracleError
from oracle_mcp.core.phrases import inert
from oracle_mcp.toolkit.call import Outcome, call
from oracle_mcp.toolkit.context import Context
from oracle_mcp.toolkit.display import Rendered, width_of
from oracle_mcp.tools.control_center import Screen
from oracle_mcp.tools.shared.panels import Panel, Row, ViewName

Decision = Literal["approve", "reject"]
Tone = Literal["good", "attention", "bad"]

VIEW_NAMES: tuple[ViewName, ...] = get_args(ViewName)
_USUAL_ROWS = 100
_BUSY_PAUSE, _QUIET_PAUSE, _LONGEST_PAUSE = 1.0, 3.0, 10.0
_WIDEST_FIRST_COLUMN = 22
OVERDUE_SECONDS = 5.0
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

    def of(self, view: ViewName) -> "Sight":
        """With no other view's rows in it."""
        if self.panel.name == view:
            return self
        return replace(self, panel=Panel(name=view, summary="", columns=[], rows=[]))

    def overdue(self) -> "Sight":
        return replace(self, trouble="Not live. The database is slow to answer.")


@dataclass(frozen=True)
class Request:
    """What a person was shown before deciding."""

    id: str
    text: str
    version: str
    by: str


class Pace:
    """Seconds until the next read: more while nothing changes, and more after a slow one."""

    def __init__(self) -> None:
        self.pause = _BUSY_PAUSE

    def after(self, started: float, *, changed: bool) -> None:
        usual = _BUSY_PAUSE if changed else min(self.pause + 0.1, _QUIET_PAUSE)
        self.pause = min(max(usual, 10 * (time.monotonic() - started)), _LONGEST_PAUSE)


class Desk:
    def __init__(self, arguments: dict[str, Any]) -> None:
        self._limit = arguments.get("limit", _USUAL_ROWS)
        # A bad argument or database is an ordinary error, before the screen is taken over.
        screen = cast(Screen, _call("oracle_control", {"view": "overview"} | arguments).result)
        self.actor: str | None = arguments.get("actor")
        self.first = _sight(screen, "")
        self._latest = self.first
        self.pace = Pace()

    def look(self, view: ViewName) -> Sight:
        started, known = time.monotonic(), self._latest
        try:
            outcome = _call("oracle_control", {"view": view, "limit": self._limit})
            self._latest = _sight(cast(Screen, outcome.result), " ".join(outcome.warnings))
        except OracleError as error:
            return replace(known.of(view), trouble=f"Not live. {explained(error)}")
        finally:
            self.pace.after(started, changed=self._latest != known)
        return self._latest

    def detail(self, row: Row) -> Rendered:
        if isinstance(row.opens, str):
            return Rendered(inert(row.opens))
        try:
            shown = _call(*row.opens).render()
        except OracleError as error:
            return Rendered(explained(error))
        return Rendered(inert(shown.body), shown.markdown, inert(shown.notes))

    def request(self, row: Row) -> Request:
        outcome = _call("oracle_approval_show", {"id": row.id})
        shown = outcome.to_json()
        by = self.actor or shown["assigned_to"]
        return Request(row.id, inert(outcome.render().body), shown["version"], by)

    def decide(self, request: Request, decision: Decision, note: str) -> str:
        arguments = {"id": request.id, "version": request.version, "note": note, "by": request.by}
        outcome = _call(f"oracle_approval_{decision}", arguments)
        status = outcome.to_json()["status"]
        said = "Your vote is counted; it needs more." if status == "pending" else f"{request.id} is {status}."
        return inert(" ".join([said, *outcome.warnings]))


def tabs_that_fit(view: ViewName, room: int) -> list[ViewName]:
    """With a space between them. The current one is always among them."""
    names = list(VIEW_NAMES)
    while len(" ".join(names)) > room and len(names) > 1:
        names.pop(0 if names.index(view) >= len(names) / 2 else -1)
    return names


def column_widths(panel: Panel, room: int) -> list[int]:
    """A long name is cut, so that the last column, the subject, keeps its room."""
    columns = zip(panel.columns, *(row.cells for row in panel.rows), strict=True)
    first, *middle, _ = (max(map(width_of, column)) for column in columns)
    widths = [min(first, _WIDEST_FIRST_COLUMN), *(min(width, max(10, room // 5)) for width in middle)]
    return [*widths, max(8, room - sum(widths) - 2 * len(panel.columns) - 1)]


def explained(error: OracleError) -> str:
    return inert(error.in_full)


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
