"""The Control Center in Textual."""

import asyncio
from contextlib import suppress
from typing import ClassVar, cast

from rich.console import Group
from rich.text import Text
from textual import events, on, work
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, VerticalScroll
from textual.widgets import DataTable, Footer, Static, Tab, Tabs

from oracle_cli.control.desk import TONES, VIEW_NAMES, Decision, Desk, Sight, Tone, explained
from oracle_cli.control.dialog import Confirm
from oracle_cli.markdown import FaithfulMarkdown
from oracle_mcp.core.errors import OracleError
from oracle_mcp.toolkit.display import Rendered
from oracle_mcp.tools.shared.panels import Panel, Row, ViewName

_WIDEST_COLUMN = 20
_THEME_COLOURS: dict[Tone, str] = {"good": "text-success", "attention": "text-warning", "bad": "text-error"}


class Rows(DataTable[Text]):
    """Left and right change the view, and the last column takes the room that is left."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("left", "app.turn(-1)", show=False),
        Binding("right", "app.turn(1)", "View", key_display="←→"),
        Binding("enter", "select_cursor", "Details"),
        Binding("j", "cursor_down", show=False),
        Binding("k", "cursor_up", show=False),
    ]
    panel: Panel | None = None

    @property
    def chosen(self) -> Row | None:
        rows = self.panel.rows if self.panel else []
        return rows[self.cursor_row] if self.cursor_row < len(rows) else None

    def fill(self, panel: Panel) -> None:
        """The cursor stays on its record, wherever that has moved."""
        same_view = self.panel is not None and self.panel.name == panel.name
        chosen, place, scrolled = self.chosen, self.cursor_row, self.scroll_y
        self.panel, self.show_header = panel, bool(panel.rows)
        self.clear(columns=True)
        if not panel.rows:
            return
        columns = zip(panel.columns, *(row.cells for row in panel.rows), strict=True)
        widths = [min(_WIDEST_COLUMN, max(Text(cell).cell_len for cell in column)) for column in columns]
        widths[-1] = max(8, self.size.width - sum(widths[:-1]) - 2 * len(widths) - 1)
        for name, width in zip(panel.columns, widths, strict=True):
            self.add_column(name, width=width)
        for row in panel.rows:
            cells = [Text(cell, no_wrap=True, overflow="ellipsis") for cell in row.cells]
            if tone := TONES.get(row.cells[0]):
                cells[0].stylize(self.app.theme_variables[_THEME_COLOURS[tone]][:7])
            self.add_row(*cells)
        if same_view and chosen:
            ids = [row.id for row in panel.rows]
            self.move_cursor(row=ids.index(chosen.id) if chosen.id in ids else place, scroll=False)
            self.scroll_y = scrolled

    def on_resize(self, _: events.Resize) -> None:
        if self.panel:
            self.fill(self.panel)


class ControlCenter(App[None]):
    CSS_PATH = "app.tcss"
    ENABLE_COMMAND_PALETTE = False
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (130, "-wide")]
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("a", "decide('approve')", "Approve"),
        Binding("r", "decide('reject')", "Reject"),
        Binding("left", "turn(-1)", show=False),
        Binding("right", "turn(1)", show=False),
        Binding("escape", "turn(0)", show=False),
        Binding("t", "change_light", "Light/dark"),
        Binding("q", "quit", "Quit"),
        Binding("ctrl+c", "quit", show=False, priority=True),
    ]

    def __init__(self, desk: Desk) -> None:
        super().__init__()
        self._desk = desk
        self._view: ViewName = desk.first.panel.name
        self._wanted = asyncio.Event()
        self._shown: tuple[str | None, Rendered | None] = (None, None)
        self._rows = Rows(cursor_type="row", cursor_foreground_priority="css")
        self._tabs = Tabs(*(Tab(name.capitalize(), id=name) for name in VIEW_NAMES), active=self._view)
        self._tabs.can_focus = False
        self._texts = {
            name: Static(id=name, markup=False) for name in ("title", "summary", "trouble", "text")
        }
        self._details = VerticalScroll(self._texts["text"], id="details")
        self._body = Container(self._rows, self._details, id="body")

    def compose(self) -> ComposeResult:
        yield from (self._texts["title"], self._tabs, self._texts["summary"])
        yield from (self._body, self._texts["trouble"], Footer(compact=True))

    def on_mount(self) -> None:
        self._rows.focus()
        self._draw(self._desk.first)
        self._keep_looking()

    @work
    async def _keep_looking(self) -> None:
        while True:
            self._wanted.clear()
            sight = await asyncio.to_thread(self._desk.look, self._view)
            if sight.panel.name == self._view:
                self._draw(sight)
                self._open_chosen()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._wanted.wait(), self._desk.pause)

    def _draw(self, sight: Sight) -> None:
        panel, actor = sight.panel, self._desk.actor
        title = Text.assemble(("Oracle  ", "bold"), sight.project, f"  ·  deciding as {actor}" * bool(actor))
        if sight.waiting:
            title += Text.assemble("  ", (f" {sight.waiting:,} waiting ", "bold reverse"))
        self._texts["title"].update(title)
        self._texts["summary"].update("  ·  ".join(filter(None, [panel.summary, panel.more])))
        self._texts["trouble"].update(sight.trouble)
        self._texts["trouble"].display = bool(sight.trouble)
        self._details.display = bool(panel.rows)
        if panel != self._rows.panel:
            self._rows.fill(panel)
            self.refresh_bindings()

    @on(DataTable.RowHighlighted)
    def _follow_cursor(self) -> None:
        self.refresh_bindings()
        self._open_chosen()

    @on(DataTable.RowSelected)
    def _enter_details(self) -> None:
        self._details.focus()

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        self._body.set_class(event.widget is self._details, "reading")

    @work(exclusive=True, group="details")
    async def _open_chosen(self) -> None:
        if (row := self._rows.chosen) is None:
            return
        detail = await asyncio.to_thread(self._desk.detail, row)
        if row.id != self._shown[0]:
            self._details.scroll_home(animate=False)
        if (row.id, detail) != self._shown:
            self._shown = (row.id, detail)
            body = FaithfulMarkdown(detail.body) if detail.markdown else Text(detail.body)
            self._texts["text"].update(Group(body, *[Text(detail.notes, "dim")] * bool(detail.notes)))

    @on(Tabs.TabActivated)
    def _change_view(self, event: Tabs.TabActivated) -> None:
        self._view = cast(ViewName, event.tab.id)
        self._wanted.set()

    def action_turn(self, step: int) -> None:
        self._tabs.active = VIEW_NAMES[(VIEW_NAMES.index(self._tabs.active) + step) % len(VIEW_NAMES)]
        self._rows.focus()

    def action_change_light(self) -> None:
        self.theme = "textual-light" if self.current_theme.dark else "textual-dark"
        self.call_later(self._rows.fill, self._rows.panel)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        row = self._rows.chosen
        return action != "decide" or (row is not None and row.decidable)

    @work(exclusive=True, group="decision")
    async def action_decide(self, decision: Decision) -> None:
        if (row := self._rows.chosen) is None:
            return
        try:
            request = await asyncio.to_thread(self._desk.request, row)
            note = await self.push_screen_wait(Confirm(request, decision, self._desk.actor))
            if note is not None:
                self.notify(await asyncio.to_thread(self._desk.decide, request, decision, note), markup=False)
        except OracleError as error:
            self.notify(explained(error), severity="error", timeout=15, markup=False)
        self._wanted.set()
