"""Paths as people type them. Neither function raises where pathlib's own would."""

import os
from pathlib import Path


def expanded(typed: str) -> Path:
    """With `~` filled in. The name of an unknown user stays as it is."""
    return Path(os.path.expanduser(typed))  # noqa: PTH111


def resolved(path: Path | str) -> Path:
    """With links followed, as far as any loop of them."""
    return Path(os.path.realpath(path))
