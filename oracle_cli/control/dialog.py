"""The last look before a decision. It shows the request that was chosen, whatever the list does meanwhile."""

from typing import ClassVar

from textual import events, on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widgets import Input

from oracle_cli.control.desk import Decision, Request
from oracle_cli.control.pager import Pager
from oracle_mcp.core.phrases import counted
from oracle_mcp.toolkit.display import Rendered


class Note(Input):
    def on_paste(self, event: events.Paste) -> None:
        """Otherwise only the first line would be taken."""
        event.text = " ".join(event.text.splitlines())


class Confirm(ModalScreen[tuple[bool, str]]):
    """Gives whether to go ahead, and the note."""

    AUTO_FOCUS = "Input"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "go_back"),
        Binding("up", "scroll(-1)"),
        Binding("down", "scroll(1)"),
        Binding("pageup", "turn(-1)"),
        Binding("pagedown", "turn(1)"),
    ]

    def __init__(self, request: Request, decision: Decision, note: str) -> None:
        super().__init__(classes=decision)
        self._text = Pager(Rendered(request.text))
        self._text.can_focus = False
        self._note = Note(note, placeholder="A note, if you wish", compact=True, select_on_focus=False)
        self._box = Vertical(self._text, self._note)
        self._box.border_title = f"{decision.capitalize()} as {request.by}?"
        self._decision = decision
        # Nothing is approved before its end has been in sight.
        self._may_decide = decision == "reject"

    def compose(self) -> ComposeResult:
        yield self._box

    @on(Pager.Moved)
    def _say_what_is_left(self) -> None:
        if (below := self._text.lines_below) is None:
            return
        self._may_decide |= below == 0
        enter = f"Enter {self._decision}s" if self._may_decide else "Enter reads on"
        left = [f"↓ {counted(below, 'more line')}"] * bool(below)
        self._box.border_subtitle = " · ".join([*left, enter, "Esc goes back"])

    def action_scroll(self, lines: int) -> None:
        self._text.scroll_relative(y=lines, animate=False, immediate=True)

    def action_turn(self, pages: int) -> None:
        self.action_scroll(pages * max(1, self._text.size.height - 1))

    def action_go_back(self) -> None:
        self._leave(decided=False)

    @on(Input.Submitted)
    def _decide(self) -> None:
        if self._may_decide:
            self._leave(decided=True)
        else:
            self.action_turn(1)

    def _leave(self, *, decided: bool) -> None:
        # A key that was pressed twice arrives again while the dialog is closing.
        if self.is_active:
            self.dismiss((decided, self._note.value))
