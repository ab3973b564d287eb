"""One tool call: judge it, get it approved, record the intent, act, and record the result."""

import json
from typing import Any

from oracle_mcp.core.errors import BadInput, Denied, OracleError
from oracle_mcp.core.failures import as_oracle_error
from oracle_mcp.core.phrases import preview
from oracle_mcp.core.secrets import redact
from oracle_mcp.features.agent import text_protocol
from oracle_mcp.features.agent.checkpoint import Checkpoint
from oracle_mcp.features.agent.gate import Gate
from oracle_mcp.features.agent.prepared import UNKNOWN_TOOL
from oracle_mcp.features.agent.records import ACTOR, CallStatus, Entry, unfinished
from oracle_mcp.features.agent.toolbox import Toolbox
from oracle_mcp.features.governance import approvals

_FINISHED_UNSEEN = "This took effect, but the run was stopped before its result was saved."
_MAY_HAVE_RUN = "The run was stopped while this was under way, so it may or may not have taken effect."


def carry_out(run: Checkpoint, call: Entry, tools: Toolbox, gate: Gate) -> None:
    assert call.call
    name, key = call.call.name, str(call.position)
    if call.status == "started":
        happened = tools.happened(name, key)
        if happened:
            return _finish(run, call, "done", _FINISHED_UNSEEN)
        with run.write() as tx:
            run.amend(tx, call, status="unknown" if happened is None else "pending")
    try:
        arguments = _arguments(name, call.call.arguments)
        # So that a refusal names what was refused.
        named = arguments.get("path") or arguments.get("command") or ""
        call.summary = preview(redact(f"{name} {named}").text, 200)
        action = tools.prepare(name, arguments)
    except (OracleError, OSError) as error:
        return _fail(run, call, as_oracle_error(error))
    call.summary, call.target = preview(redact(action.summary).text, 200), action.target

    approval = gate.decision_on(call, action)
    if approval and approval.status == "rejected":
        vote = approval.votes[-1]
        note = f" Their note: {redact(vote.note).text}" * bool(vote.note)
        what = "running it again" if call.status == "unknown" else "this, so it was not run"
        return _finish(run, call, "rejected", f"{vote.reviewer} rejected {what}.{note}")
    with run.write(status="running", approval_id=None) as tx:
        run.halt_if_stopped()
        if approval and approval.action:
            approvals.use(tx, run.space, approval.id, approval.action, ACTOR)
        facts = {"tool": name, "step": call.step, "risk": action.risk, "approval": approval and approval.id}
        run.audit(tx, "action", action.target, **facts)
        run.amend(tx, call, status="started", approval_id=None)

    run.show(f"step {call.step}, {call.summary}")
    try:
        result = action.perform(key, run.stop)
    except (OracleError, OSError) as error:
        _halt_if_broken_off(run, call, action.risk)
        return _fail(run, call, as_oracle_error(error))
    except KeyboardInterrupt:
        _broken_off(run, call, action.risk)
        raise
    if not result.ok:
        _halt_if_broken_off(run, call, action.risk)
    # Whoever approved it would otherwise take it for done, whatever the model goes on to say.
    let_down = [f"An approved action failed: {call.summary}"] if approval and not result.ok else []
    run.warn(*(result.warnings or let_down))
    call.consultation_id = result.consultation_id
    _finish(run, call, "done" if result.ok else "failed", result.text)
    if result.gave_up:
        raise unfinished(run.id, f"The model gave up: {result.text}", "ORACLE_AGENT_GAVE_UP")
    return None


def _halt_if_broken_off(run: Checkpoint, call: Entry, risk: str) -> None:
    if run.stop.is_set():
        _broken_off(run, call, risk)
        run.halt_if_stopped()


def _broken_off(run: Checkpoint, call: Entry, risk: str) -> None:
    """What was stopped half-way has no result to give the model."""
    with run.write() as tx:
        run.amend(tx, call, status="pending" if risk == "low" else "unknown")


class _Malformed(BadInput):
    default_code = UNKNOWN_TOOL


def _arguments(name: str, written: str) -> dict[str, Any]:
    if not name:
        raise _Malformed(
            "That tool call cannot be read.", f"Write valid JSON, like this:\n{text_protocol.FORM}"
        )
    try:
        arguments = json.loads(written.strip() or "{}", strict=False)
        json.dumps(arguments, ensure_ascii=False, allow_nan=False).encode()
    except (ValueError, RecursionError) as error:
        raise _Malformed(f"The arguments are not valid JSON: {error}.", "Call it again.") from None
    if not isinstance(arguments, dict):
        raise _Malformed("The arguments are not a JSON object.", "Call it again, with each one named.")
    return arguments


def _fail(run: Checkpoint, call: Entry, error: OracleError) -> None:
    malformed = error.code == UNKNOWN_TOOL
    status: CallStatus = "denied" if isinstance(error, Denied) else "malformed" if malformed else "failed"
    _finish(run, call, status, redact(f"Error: {error.in_full}").text)


def _finish(run: Checkpoint, call: Entry, status: CallStatus, text: str) -> None:
    if call.status == "unknown":
        text = f"{_MAY_HAVE_RUN} {text}"
    with run.write(status="running", approval_id=None) as tx:
        if call.approval_id:
            approvals.withdraw(tx, run.space, call.approval_id, ACTOR)
        if status in ("denied", "rejected"):
            reason = "A reviewer rejected it." if status == "rejected" else preview(text, 500)
            facts = {"step": call.step, "reason": reason, "approval": call.approval_id}
            run.audit(tx, "denied", call.target or call.summary, **facts)
        run.amend(tx, call, status=status, text=text)
    run.observer.tell(call.line)
