"""The Control Center with no widget library: a few ANSI codes, and one key at a time."""

import os
import re
import shutil
import sys
import textwrap
import threading
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import click

from oracle_cli import output
from oracle_cli.control.desk import TONES, VIEW_NAMES, Decision, Desk, Tone, explained
from oracle_mcp.core.errors import OracleError
from oracle_mcp.toolkit.display import table
from oracle_mcp.tools.shared.panels import Row

# The other screen, with no cursor and no wrapping; and back.
_ENTER, _LEAVE = "\x1b[?1049h\x1b[?25l\x1b[?7l", "\x1b[?7h\x1b[?25h\x1b[?1049l"
_BOLD, _DIM, _REVERSE = "1", "2", "7"
_COLOURS: dict[Tone, str] = {"good": "", "attention": "33", "bad": "31"}
# Windows sends an arrow as à and a letter.
_KEY = re.compile(r"\x1b[\[O][0-9;]*.|[\xe0\0].|.", re.S)
_MOVES = {"j": 1, "\x1b[B": 1, "\x1bOB": 1, "àP": 1, "k": -1, "\x1b[A": -1, "\x1bOA": -1, "àH": -1}
_TURNS = {"\t": 1, "\x1b[C": 1, "\x1bOC": 1, "àM": 1, "\x1b[Z": -1, "\x1b[D": -1, "\x1bOD": -1, "àK": -1}
_DECISIONS: dict[str, Decision] = {"a": "approve", "r": "reject"}


class PlainScreen:
    """This thread waits for keys, and another keeps the view current."""

    def __init__(self, desk: Desk) -> None:
        self._desk = desk
        self._sight = desk.first
        self._view = desk.first.panel.name
        self._place = 0
        self._notice = ""
        self._drawing = threading.RLock()
        self._wanted = threading.Event()

    def run(self) -> None:
        _put(_ENTER)
        self._draw()
        threading.Thread(target=self._keep_looking, daemon=True).start()
        try:
            with suppress(KeyboardInterrupt, EOFError):
                while all(self._press(key) for key in _KEY.findall(click.getchar()) or "q"):
                    self._draw()
        finally:
            # Kept, so that nothing is drawn after this.
            self._drawing.acquire()
            _put(_LEAVE)

    @property
    def _chosen(self) -> Row | None:
        rows = self._sight.panel.rows if self._sight.panel.name == self._view else []
        return rows[self._place] if self._place < len(rows) else None

    def _keep_looking(self) -> None:
        while True:
            self._wanted.clear()
            sight = self._desk.look(self._view)
            with self._drawing:
                ids, chosen = [row.id for row in sight.panel.rows], self._chosen
                self._place = ids.index(chosen.id) if chosen and chosen.id in ids else 0
                self._sight = sight
                self._draw()
            self._wanted.wait(self._desk.pause)

    def _press(self, key: str) -> bool:
        with self._drawing:
            row, self._notice = self._chosen, ""
            if key in _MOVES:
                self._place = max(0, min(self._place + _MOVES[key], len(self._sight.panel.rows) - 1))
            elif key in _TURNS:
                self._view = VIEW_NAMES[(VIEW_NAMES.index(self._view) + _TURNS[key]) % len(VIEW_NAMES)]
                self._place = 0
                self._wanted.set()
            elif key in "\r\n" and row:
                detail = self._desk.detail(row)
                with _ordinary_screen():
                    output.write(f"{detail.body}\n{detail.notes}")
                    input("Enter goes back. ")
            elif key in _DECISIONS and row and row.decidable:
                self._decide(row, _DECISIONS[key])
        return key != "q"

    def _decide(self, row: Row, decision: Decision) -> None:
        self._notice = "Nothing was decided."
        try:
            request = self._desk.request(row)
            with _ordinary_screen():
                output.write(f"{request.text}\n\n")
                if input(f"{decision.capitalize()} this? [y/N] ").strip().lower() in ("y", "yes"):
                    self._notice = self._desk.decide(request, decision, input("A note, if you wish: "))
        except OracleError as error:
            self._notice = " ".join(explained(error).split())
        self._wanted.set()

    def _draw(self) -> None:
        with self._drawing:
            width, height = shutil.get_terminal_size()
            sight, actor, row = self._sight, self._desk.actor, self._chosen
            title = f"Oracle  {sight.project}" + f"  deciding as {actor}" * bool(actor)
            tabs = " ".join(
                _styled(name.capitalize(), _REVERSE * (name == self._view)) for name in VIEW_NAMES
            )
            top = [_styled(_fitted(f"{title}  {sight.waiting:,} waiting", width), _BOLD), tabs, ""]
            said = self._notice or sight.trouble or sight.panel.more or ""
            keys = "a approve  r reject  " * bool(row and row.decidable) + "Enter open  arrows move  q quit"
            bottom = [*textwrap.wrap(said, width, max_lines=3, placeholder="…"), _styled(keys, _DIM)]
            room = height - len(top) - len(bottom)
            middle = self._table(width, room) if sight.panel.name == self._view else []
            lines = [*top, *middle, *[""] * (room - len(middle)), *bottom][:height]
            _put("".join(f"\x1b[{number};1H\x1b[2K{line}" for number, line in enumerate(lines, 1)))

    def _table(self, width: int, room: int) -> list[str]:
        panel = self._sight.panel
        lines = [_fitted(panel.summary, width)]
        if panel.rows:
            heading, *texts = table((row.cells for row in panel.rows), panel.columns).split("\n")
            lines.append(_styled(_fitted(f"  {heading}", width), _DIM))
            first = max(0, self._place - max(room - 3, 0))
            for place, (row, text) in list(enumerate(zip(panel.rows, texts, strict=True)))[first:]:
                tone, chosen = TONES.get(row.cells[0]), place == self._place
                style = _REVERSE if chosen else _COLOURS[tone] if tone else ""
                lines.append(_styled(_fitted(f"{'>' if chosen else ' '} {text}", width), style))
        return lines[: max(room, 0)]


@contextmanager
def _ordinary_screen() -> Iterator[None]:
    """Where long text wraps and can be scrolled back. Ctrl-C there only goes back."""
    _put(f"{_LEAVE}\n")
    try:
        with suppress(KeyboardInterrupt, EOFError):
            yield
    finally:
        _put(_ENTER)


def _styled(text: str, code: str) -> str:
    unwanted = code in _COLOURS.values() and os.environ.get("NO_COLOR")
    return f"\x1b[{code}m{text}\x1b[0m" if code and not unwanted else text


def _fitted(text: str, width: int) -> str:
    used = 0
    for index, character in enumerate(text):
        used += 2 if unicodedata.east_asian_width(character) in "WF" else 1
        if used >= width:
            return text[:index] + "…"
    return text


def _put(codes: str) -> None:
    sys.stdout.write(codes)
    sys.stdout.flush()
