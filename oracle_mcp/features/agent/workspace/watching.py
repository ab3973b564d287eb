"""Nothing tells who wrote a file while a command ran, so that is judged by what the command is for."""

from collections.abc import Container
from dataclasses import dataclass, field

from oracle_mcp.adapters.snapshots import Change
from oracle_mcp.features.agent.workspace.scanning import Scan, is_cache

_SOURCES = "py pyi js jsx mjs ts tsx vue svelte go rs java kt swift c cc cpp h hpp cs rb php sh sql md rst"
_WRITTEN_BY_HAND = tuple(f".{ending}" for ending in _SOURCES.split())
_WRITTEN_BY_TOOLS = (
    *(".coverage", "coverage.xml", "junit.xml", ".log", ".out", ".info", ".snap", ".tsbuildinfo"),
    *(".lock", "-lock.json", "go.sum", ".db", ".sqlite", ".sqlite3", ".o", ".class", ".eslintcache"),
)


@dataclass
class Watch:
    """One command's part in what changed while it ran."""

    aims: list[str] | None = None
    """The paths that it sets out to write, if it only reads, tests or checks besides."""
    foreign: list[str] = field(default_factory=list)
    """What is taken for someone else's work."""

    def disowns(self, change: Change, before: Scan, made: Container[str]) -> bool:
        """`made` holds what the run's earlier commands created."""
        path, old, new = change
        if self.aims is None or is_cache(path) or all(s.kind == "folder" for s in (old, new) if s):
            return False
        if any(not aim or f"{path}/".startswith(f"{aim}/") for aim in self.aims):
            return False
        by_hand, folder = path.endswith(_WRITTEN_BY_HAND), path.rpartition("/")[0]
        if old is None:
            # Tests leave data behind, and reports in new folders. People add source and notes.
            return by_hand and (not folder or folder in before.states)
        if path in made:
            return by_hand and folder not in made
        return not path.endswith(_WRITTEN_BY_TOOLS)
