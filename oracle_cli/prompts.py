"""Asks a person at a terminal for the arguments that carry a `Cli(prompt=...)` mark."""

import sys
from typing import Any

from oracle_cli import output
from oracle_mcp.core.caller import shell_caller
from oracle_mcp.core.errors import BadInput
from oracle_mcp.toolkit.catalogue import Entry

_CLEAR = "-"


def add_answers(entry: Entry, arguments: dict[str, Any]) -> None:
    """Any argument turns the questions off, so that a script is never left waiting."""
    questions = {item["name"]: item["prompt"] for item in entry["parameters"] if "prompt" in item}
    if arguments or not questions or not _person_present():
        return
    output.note(f"Enter leaves an answer as it is, `{_CLEAR}` clears it, and Ctrl-C saves nothing.")
    for name, question in questions.items():
        if entry["input_schema"]["properties"][name]["type"] == "array":
            output.note(f"{question} (one a line; an empty line ends the list):")
            if items := list(iter(lambda: _answer("  > "), "")):
                arguments[name] = [item for item in items if item != _CLEAR]
        elif text := _answer(f"{question}: "):
            arguments[name] = "" if text == _CLEAR else text
    if not arguments:
        raise BadInput("Every question was passed over, so nothing changed.", "Answer at least one.")


def ask(shown: str, question: str) -> str | None:
    if not _person_present():
        return None
    if sys.platform != "win32":
        import termios

        # What was typed before the question appeared is no answer to it.
        termios.tcflush(sys.stdin, termios.TCIFLUSH)
    output.note(shown)
    return _answer(f"{question} ")


def _person_present() -> bool:
    at_terminal = all(stream is not None and stream.isatty() for stream in (sys.stdin, sys.stderr))
    return at_terminal and shell_caller().role == "operator"


def _answer(question: str) -> str:
    sys.stderr.write(question)
    sys.stderr.flush()
    try:
        line = sys.stdin.readline()
    except UnicodeDecodeError:
        raise BadInput(
            f"That answer is not {sys.stdin.encoding} text, so nothing changed.",
            "Check the terminal's encoding.",
        ) from None
    if not line:
        raise KeyboardInterrupt("The input ended, so nothing changed.")
    return line.strip()
