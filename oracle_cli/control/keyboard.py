"""The terminal, taken over for single keys and given back as it was."""

import os
import re
import sys

import click

# The other screen, with no cursor and no wrapping; and back.
_ENTER, _LEAVE = "\x1b[?1049h\x1b[?25l\x1b[?7l", "\x1b[?7h\x1b[?25h\x1b[?1049l"
# Windows sends an arrow as à and a letter.
_KEY = re.compile(r"\x1b[\[O][0-9;]*.|[\xe0\0].|.", re.S)

if sys.platform != "win32":
    import termios
    import tty


class Keyboard:
    """It stays raw between keys, so that none is echoed or dropped while the screen is drawn."""

    def __init__(self) -> None:
        if sys.platform != "win32":
            self._usual = termios.tcgetattr(0)

    def take(self) -> None:
        if sys.platform != "win32":
            tty.setraw(0)
        put(_ENTER)

    def give_back(self) -> None:
        """What was typed ahead is dropped, since it is no answer to what comes next."""
        put(_LEAVE)
        if sys.platform != "win32":
            termios.tcsetattr(0, termios.TCSAFLUSH, self._usual)

    def read(self) -> list[str]:
        """The keys that have come, or none at the end of the input."""
        typed = click.getchar() if sys.platform == "win32" else os.read(0, 1024).decode(errors="replace")
        return _KEY.findall(typed)


def put(codes: str) -> None:
    sys.stdout.write(codes)
    sys.stdout.flush()
