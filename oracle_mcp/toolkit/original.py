"""Calls written for the original Oracle, whose tools or arguments have another form here.

An argument that only has another name is marked `Formerly` in its own declaration. None of this is listed.
"""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from oracle_mcp.core.errors import BadInput

_RENAMED = {
    "oracle_agent_checkpoint_delete": "oracle_agent_checkpoints_delete",
    "oracle_awareness_show": "oracle_identity_awareness",
    "oracle_coordination_recover": "oracle_swarm_recover",
    "oracle_task_checklist": "oracle_task_check",
    "oracle_task_propose": "oracle_swarm_propose",
    "oracle_task_vote": "oracle_swarm_vote",
    "context_builder": "oracle_context_build",
}
_NO_REGISTER = (
    "An agent is present for as long as it uses its name. Read your mail with oracle_msg_inbox; "
    "oracle_msg_agents shows who is active and who is stale."
)
_NO_HISTORY = "Oracle reads no other program's logs. oracle_session searches its own consultations."
_GONE = {
    **dict.fromkeys(
        ["oracle_msg_register", "oracle_msg_heartbeat", "oracle_msg_unregister", "oracle_msg_stale"],
        _NO_REGISTER,
    ),
    **dict.fromkeys(["oracle_history_sources", "oracle_history_search"], _NO_HISTORY),
    "oracle_relay": "Use oracle_ask, then oracle_memory_remember for what is worth keeping.",
    "oracle_run": "Use oracle_ask to consult, oracle_send with mode plan to plan, or oracle_agent to act.",
    "oracle_task_breakdown": "Get a plan from oracle_send, then use oracle_task_create with parent_id.",
}
_NO_EFFECT = {
    "oracle_agent": {"skill": "put what the skill says in the task."},
    "oracle_ask": {
        "ast_resolve": "`auto` finds the files that a question needs.",
        "compress_context": "`auto` with a `budget` sends outlines where whole files do not fit.",
        "no_citations": "citations are always checked.",
    },
    "oracle_memory_stats": {"agent": "the figures are for every agent."},
    "oracle_session": dict.fromkeys(["scope", "context_id"], "the whole project's are listed."),
}
_BY_ACTION = {
    "stats": "oracle_memory_stats",
    "consolidate": "oracle_memory_consolidate",
    "prune": "oracle_memory_prune",
    "verify_anchors": "oracle_memory_verify",
}
_BY_OPERATION = {"models": "oracle_preset_list", "sessions": "oracle_session"}


@dataclass
class _Call:
    name: str
    arguments: dict[str, Any]
    warnings: list[str]

    def take(self, key: str) -> Any:
        """Removes an argument. Some clients send a Boolean as text."""
        value = self.arguments.pop(key, None)
        return {"true": True, "false": False}.get(value, value) if isinstance(value, str) else value

    def become(self, tools: Mapping[str, str], key: str, default: str | None = None) -> None:
        choice = str(self.take(key) or default)
        if choice not in tools:
            raise BadInput(
                f"{self.name} takes {', '.join(tools)} as its {key} here.",
                "Each job has a tool of its own, which oracle_catalog finds.",
            )
        self.name = tools[choice]


def _ask(call: _Call) -> None:
    if call.take("create_image"):
        raise BadInput(
            "create_image is not supported. Nothing was sent.",
            "Ask for the picture in the question, with the chatgpt-browser backend.",
        )
    if call.take("doc_search"):
        call.arguments["include_docs"] = True
        call.warnings.append("The documents were searched for the question, not for doc_search.")
    active, position = call.take("active_file"), call.take("cursor_position")
    if active:
        call.arguments["files"] = [*_as_list(call.arguments.get("files")), active]
    if position:
        where = f"The user's cursor is at {json.dumps(position)}" + (f" in {active}." if active else ".")
        call.arguments["context"] = "\n\n".join(map(str, filter(None, [call.take("context"), where])))


def _as_list(given: Any) -> list[Any]:
    if isinstance(given, str) and given.startswith('["'):
        try:
            return list(json.loads(given))
        except (ValueError, RecursionError):
            return [given]
    return given if isinstance(given, list) else [given] if given else []


def _inbox(call: _Call) -> None:
    if False in (call.take("unreadOnly"), call.take("unread_only")):
        raise BadInput(
            "The inbox holds only unread mail.", "oracle_msg_search with `to` finds what you have read too."
        )


def _maintain(call: _Call) -> None:
    call.become(_BY_ACTION, "action", "stats")
    # Only a project's memories have anchors.
    if call.name == "oracle_memory_verify" and call.arguments.get("scope") == "project":
        call.take("scope")


def _memory_search(call: _Call) -> None:
    if call.take("mode") not in (None, "text"):
        call.warnings.append("mode has no effect: the search is by words and by meaning.")
    if call.take("include_stale") is False:
        call.warnings.append("include_stale has no effect: stale memories are marked by `freshness`.")


def _web_fetch(call: _Call) -> None:
    if call.take("extract"):
        call.warnings.append("extract has no effect: oracle_web_extract takes fields from a page.")


_ADAPTERS: dict[str, Callable[[_Call], None]] = {
    "oracle_ask": _ask,
    "oracle_memory_maintain": _maintain,
    "oracle_memory_search": _memory_search,
    "oracle_msg_inbox": _inbox,
    "oracle_utils": lambda call: call.become(_BY_OPERATION, "op"),
    "oracle_web_fetch": _web_fetch,
}


def translated(name: str, arguments: Mapping[str, Any], warnings: list[str]) -> tuple[str, dict[str, Any]]:
    """The same call in this Oracle's terms. What cannot be honoured is refused, or added to `warnings`."""
    if name in _GONE:
        raise BadInput(f"{name} is only in the original Oracle.", _GONE[name], code="ORACLE_UNKNOWN_TOOL")
    call = _Call(_RENAMED.get(name, name), dict(arguments), warnings)
    if adapt := _ADAPTERS.get(call.name):
        adapt(call)
    for key, instead in _NO_EFFECT.get(call.name, {}).items():
        if call.take(key):
            warnings.append(f"{key} has no effect: {instead}")
    return call.name, call.arguments
