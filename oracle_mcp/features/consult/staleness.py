"""Notices that a conversation is about to send again a file that has changed since."""

from collections.abc import Iterable

from oracle_mcp.core.phrases import few
from oracle_mcp.core.project import Project
from oracle_mcp.core.secrets import Redactor
from oracle_mcp.core.settings.schema import Settings
from oracle_mcp.core.text import decode
from oracle_mcp.features.consult.turns import Turn
from oracle_mcp.features.context import blocks
from oracle_mcp.features.context.parts import Part
from oracle_mcp.features.context.reading import LeftOut, read_bytes


def warnings_for(project: Project, settings: Settings, history: Iterable[Turn]) -> list[str]:
    redactor = Redactor()
    parts = {part for turn in history for part in turn.parts.values() if part.kind == "file"}
    changed = sorted({part.path for part in parts if _has_changed(project, settings, redactor, part)})
    if not changed:
        return []
    names = few(changed)
    return [
        f"The model sees an earlier turn's copy of {names}, since changed. Name a file to send it as it is."
    ]


def _has_changed(project: Project, settings: Settings, redactor: Redactor, part: Part) -> bool:
    try:
        decoded = decode(read_bytes(str((project.root / part.path).resolve()), settings.max_input_bytes))
    except LeftOut:
        return True
    if decoded is None:
        return True
    lines = blocks.lines_of(redactor.redact(blocks.with_plain_line_ends(decoded.text), part.path).text)
    if part.is_whole_file and len(lines) != part.total_lines:
        return True
    return any(lines[number - 1 : number] != [code] for number, code in part.lines.items())
