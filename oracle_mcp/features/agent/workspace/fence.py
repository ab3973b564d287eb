"""Which paths the agent may read, and which it may change."""

import os
import re
from functools import cached_property
from pathlib import Path

from oracle_mcp.core.errors import BadInput, Denied
from oracle_mcp.core.paths import expanded, resolved
from oracle_mcp.core.project import Project, home_dir
from oracle_mcp.core.secrets import is_secret_file, secret_file_globs
from oracle_mcp.core.settings.schema import Settings
from oracle_mcp.features.agent.workspace.steering import Steering, find_steering
from oracle_mcp.features.context.ignores import Rules
from oracle_mcp.features.context.workspace import displayable
from oracle_mcp.features.governance.policy import Policy
from oracle_mcp.store.engines import LOG_SUFFIXES

LONGEST_PATH = 4096
STATE_FOLDERS = (".git", ".oracle", ".hg", ".jj", ".svn")
_CREDENTIALS = """.ssh .gnupg .aws .azure .kube .docker .netrc .npmrc .pypirc .pgpass .git-credentials
    .vault-token .password-store .oracle .claude .claude.json .codex .gemini .mozilla .bash_history
    .zsh_history .Xauthority .config/gh .config/glab-cli .config/gcloud .config/op .config/opencode
    .config/git/credentials .config/google-chrome .config/chromium .config/rclone .local/share/keyrings
    .local/share/opencode .cargo/credentials.toml .gem/credentials .terraform.d/credentials.tfrc.json
    .cache/huggingface/token .env Library/Keychains Library/Cookies"""
_MOVED_CREDENTIALS = """CODEX_HOME CLAUDE_CONFIG_DIR GNUPGHOME GH_CONFIG_DIR DOCKER_CONFIG KUBECONFIG
    GOOGLE_APPLICATION_CREDENTIALS AWS_SHARED_CREDENTIALS_FILE"""


class Fence:
    """Paths are relative to the root, with `/`. Case is ignored, as some file systems ignore it."""

    def __init__(self, project: Project, settings: Settings, policy: Policy) -> None:
        self.root = project.root
        self.project = project
        self._forbidden_globs = [_as_glob(entry) for entry in policy.rules.forbidden_globs]
        self._allowed_globs = [_as_glob(entry) for entry in policy.rules.allowed_globs]
        self._forbidden, self._allowed = Rules(self._forbidden_globs), Rules(self._allowed_globs)
        named = [Path(os.environ[name]) for name in _MOVED_CREDENTIALS.split() if os.environ.get(name)]
        if database := re.match(r"sqlite[^:]*:///([^?]+)", settings.database.url or ""):
            named += [expanded(database[1] + ending) for ending in ("", *LOG_SUFFIXES)]
        places = [home_dir(), *named, *(Path.home() / name for name in _CREDENTIALS.split())]
        self.private = list(dict.fromkeys(map(resolved, places)))
        """Oracle's home and the user's credentials, wherever they are."""
        self._private_here = self._prefixes(self.private)

    def locate(self, given: str, *, writing: bool = False) -> str:
        """Where a path leads once links are resolved, if the agent may go there."""
        if "\0" in given or len(given) > LONGEST_PATH or re.search("[\ud800-\udfff]", given):
            raise BadInput("That is not a usable path.", "Give a path relative to the workspace.")
        spelled = self.root / (expanded(given) if given.startswith("~/") else given)
        path = self.relative(resolved(spelled))
        # At a loop of links, resolving stops and leaves the rest of the path as it was written.
        if path is None or resolved(self.root / path) != self.root / path:
            raise Denied(
                f"{displayable(given)} leads outside the workspace, {self.root}.",
                "Use a path inside it.",
                code="ORACLE_PATH_OUTSIDE",
            )
        for name in {path, self.relative(Path(os.path.normpath(spelled))) or path}:
            if reason := self.closed(name) or (writing and self.frozen(name)):
                raise Denied(
                    f"{displayable(given)} is {reason}.",
                    "Do without it, or tell the user what you need. No approval can allow this.",
                    code="ORACLE_PATH_FORBIDDEN",
                )
        return path

    def relative(self, path: Path) -> str | None:
        return "/".join(path.relative_to(self.root).parts) if path.is_relative_to(self.root) else None

    def closed(self, path: str) -> str | None:
        """Why no tool may open a path."""
        plain = _folded(path)
        if f"{plain}/".startswith(self._private_here):
            return "a place for credentials or Oracle's own data"
        if f"/{plain}".endswith("/.oracle/policy.json"):
            return "the agent's policy"
        if self.listed(path):
            return "forbidden by the policy"
        # A virtual environment is often called `.env`.
        if is_secret_file(plain) and not _covers(self._allowed, plain) and not (self.root / path).is_dir():
            return "a file that holds secrets"
        return None

    def globs(self) -> list[tuple[str, bool]]:
        """Patterns, each with whether it closes a path. The last one that matches decides."""
        closing = [*self._forbidden_globs, "**/.oracle/policy.json"]
        opening = [(glob, False) for glob in self._allowed_globs]
        return [*secret_file_globs(), *opening, *((glob, True) for glob in closing)]

    def listed(self, path: str) -> bool:
        return _covers(self._forbidden, _folded(path))

    def frozen(self, path: str) -> str | None:
        """Why a path may be read and not changed."""
        plain = _folded(path)
        if any(name in STATE_FOLDERS or re.fullmatch(r"(git|oracle)~\d", name) for name in plain.split("/")):
            return "part of Git's or Oracle's own state, which the agent cannot change"
        if f"{plain}/".startswith(self._steering_here):
            return "one of Git's hooks or settings, or Oracle's, which the agent cannot change"
        return None

    @cached_property
    def steering(self) -> Steering:
        return find_steering(self.project)

    @cached_property
    def _steering_here(self) -> tuple[str, ...]:
        return self._prefixes(self.steering.places())

    def _prefixes(self, places: list[Path]) -> tuple[str, ...]:
        return tuple(f"{_folded(path)}/" for path in map(self.relative, places) if path)


def _folded(path: str) -> str:
    """Windows drops a name's last dots and spaces, and reads what follows a colon as a stream."""
    plain = path.lower()
    if plain.endswith((".", " ", "$data")) or "./" in plain or " /" in plain:
        return re.sub(r"(?<=[^./])[. ]+(?=/|$)|::\$data$", "", plain)
    return plain


def _as_glob(entry: str) -> str:
    """The original matched plain text, so its `.pem` means an ending and its `.env.` a beginning."""
    entry = entry.lower().replace("\\", "/").removeprefix("./")
    if not re.search(r"[*?\[]", entry):
        if "/" in entry.strip("/") and not entry.startswith("/"):
            return f"**/{entry}"
        if entry.endswith("."):
            return f"{entry}*"
        if entry.startswith(".") and "/" not in entry:
            return f"*{entry}"
    return f"\\{entry}" if entry.startswith(("!", "#")) else entry


def _covers(rules: Rules, path: str) -> bool:
    if not rules:
        return False
    names = path.split("/")
    return any(rules.verdict("/".join(names[:depth]), is_dir=True) for depth in range(1, len(names) + 1))
