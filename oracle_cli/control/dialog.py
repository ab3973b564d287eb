"""The last look before a decision. It shows the request that was chosen, whatever the list does meanwhile."""

from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Input, Static

from oracle_cli.control.desk import Decision, Request


class Confirm(ModalScreen[str | None]):
    """Gives the note, or None if nothing was decided."""

    AUTO_FOCUS = "Input"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "dismiss"),
        Binding("up", "scroll(-1)"),
        Binding("down", "scroll(1)"),
        Binding("pageup", "scroll(-10)"),
        Binding("pagedown", "scroll(10)"),
    ]

    def __init__(self, request: Request, decision: Decision, actor: str | None) -> None:
        super().__init__(classes=decision)
        self._text = VerticalScroll(Static(request.text, markup=False), can_focus=False)
        self._verb = decision.capitalize() + f" as {actor}" * bool(actor)

    def compose(self) -> ComposeResult:
        with Vertical() as box:
            box.border_title = f"{self._verb}?"
            box.border_subtitle = "Enter decides · Esc goes back · ↑↓ scroll"
            yield self._text
            yield Input(placeholder="A note, if you wish", compact=True)

    def action_scroll(self, lines: int) -> None:
        self._text.scroll_relative(y=lines, animate=False)

    @on(Input.Submitted)
    def _decide(self, event: Input.Submitted) -> None:
        self.dismiss(event.value)
