"""Globs: `*`, `?`, `[a-z]`, `**` and `{a,b}`, matched one path segment at a time."""

import re
from collections.abc import Callable
from fnmatch import translate

from oracle_mcp.core.errors import TooLarge

MAX_ALTERNATIVES = 1000


def composed(name: str) -> str:
    """One spelling for an accent, which a keyboard and a disk may encode differently."""
    if name.isascii():
        return name
    from unicodedata import normalize

    return normalize("NFC", name)


def has_wildcard(text: str) -> bool:
    return "*" in text or "?" in text or "[" in text


def expand_braces(pattern: str) -> list[str]:
    """`a.{c,h}` is `a.c` and `a.h`. Braces with no comma in them are ordinary characters."""
    done: list[str] = []
    pending = [pattern]
    while pending:
        text = pending.pop()
        group = re.search(r"\{([^{},]*+,[^{}]*+)\}", text) if "{" in text else None
        if group is None:
            done.append(text)
        else:
            pending += [
                text[: group.start()] + word + text[group.end() :] for word in group[1].split(",")[::-1]
            ]
        if len(done) + len(pending) > MAX_ALTERNATIVES:
            raise TooLarge(
                f"The braces in {pattern[:200]} make more than {MAX_ALTERNATIVES:,} patterns.",
                "Use a wildcard or a folder.",
            )
    return list(dict.fromkeys(done))


class Glob:
    """Wildcard segments under a literal folder. Paths are relative to the workspace."""

    def __init__(self, base: str, segments: list[str]) -> None:
        self._steps: list[Callable[[str], object] | None] = [
            *(composed(name).__eq__ for name in base.split("/") if name),
            *(None if segment == "**" else _segment(composed(segment)) for segment in segments),
        ]
        self._takes_all = segments == ["**", "*"]
        self._folders = {"": self._with_empty_matches({0})}

    def matches(self, path: str) -> bool:
        folder, _, name = path.rpartition("/")
        if self._steps and (last := self._steps[-1]):
            return len(self._steps) - 1 in self._states(folder) and bool(last(composed(name)))
        return len(self._steps) in self._advance(self._states(folder), name)

    def may_match_inside(self, folder: str) -> bool:
        return any(state < len(self._steps) for state in self._states(folder))

    def concerns(self, path: str, is_dir: bool) -> bool:
        """For something under the base: whether it matches, or is a folder that may hold a match."""
        return self.may_match_inside(path) if is_dir else self._takes_all or self.matches(path)

    def covering(self, path: str) -> str | None:
        """The outermost match among `path` and the folders that hold it."""
        names = path.split("/")
        for depth in range(len(names)):
            if len(self._steps) in self._states(folder := "/".join(names[:depth])):
                return folder
        return path if self.matches(path) else None

    def _states(self, folder: str) -> set[int]:
        """How many steps the folder's names can have used up."""
        if folder not in self._folders:
            parent, _, name = folder.rpartition("/")
            self._folders[folder] = self._advance(self._states(parent), name)
        return self._folders[folder]

    def _advance(self, states: set[int], name: str) -> set[int]:
        name = composed(name)
        reached = set()
        for state in states:
            if state < len(self._steps):
                step = self._steps[state]
                if step is None:
                    reached.add(state)
                elif step(name):
                    reached.add(state + 1)
        return self._with_empty_matches(reached)

    def _with_empty_matches(self, states: set[int]) -> set[int]:
        for state in list(states):
            while state < len(self._steps) and self._steps[state] is None:
                state += 1
                states.add(state)
        return states


def _segment(pattern: str) -> Callable[[str], object]:
    match = re.compile(translate(pattern.replace("[^", "[!"))).match
    # A folder really called `[id]` is matched by its own name too.
    return lambda name: name == pattern or match(name)
