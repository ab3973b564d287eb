"""A consultation as it is read back."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Literal

from pydantic import Field

from oracle_mcp.adapters.models.protocol import BrowserOutcome, Options, Usage
from oracle_mcp.core.project import home_dir
from oracle_mcp.core.records import Problem, Record, omitted_when_empty
from oracle_mcp.core.settings.schema import Caps
from oracle_mcp.features.consult.citations.record import Citation
from oracle_mcp.features.context.receipt import Recalled, Redaction, SentItem, Skipped

LaneStatus = Literal["queued", "running", "waiting", "completed", "failed", "cancelled", "interrupted"]
GroupStatus = Literal["running", "completed", "partial_failure", "failed", "cancelled"]
Mode = Literal["chat", "plan", "review"]

WORKING = ("queued", "running")
UNFINISHED = (*WORKING, "waiting")
PASTE = "paste"
SYNTHESIS = "synthesis"
FIRST_TO_ANSWER = "No synthesisModel is set, so the first lane that answered compares them."
DISCOVERY = "discovery"


class Style(Record):
    """What a call named. Its conversation keeps each until another is named."""

    soul: str | None = None
    skill: str | None = None
    profile: str | None = None

    def after(self, earlier: "Style") -> "Style":
        return self if self.profile else earlier.model_copy(update=self.model_dump(exclude_none=True))


class Terms(Record):
    """What a job keeps of the settings, since the worker reads none."""

    options: Options
    timeout_seconds: float
    caps: Caps
    style: Style


class Receipt(Record):
    """What was sent, and what was not."""

    tokens: int = Field(description="An estimate of all the text sent to one model.")
    cost_usd: float | None = Field(
        None, description="All lanes; on a dry run, the input alone. Null is unknown."
    )
    files: list[SentItem]
    skipped: list[Skipped]
    redactions: list[Redaction] = Field(description="Secrets that were blanked before sending.")
    memories: list[Recalled] = []
    attachments: list[SentItem] | None = omitted_when_empty("Counted apart from `tokens`.")
    guidance: list[str] | None = omitted_when_empty(
        "The soul, skill, profile and identity in the system prompt."
    )
    earlier_turns: int | None = omitted_when_empty("How many turns of the conversation went with it.")
    carried: list[SentItem] = Field([], description="Files of those turns that went again, as they were.")
    not_shown: dict[str, int] | None = omitted_when_empty("Entries that `max_chars` left off each list.")


class LaneResult(BrowserOutcome):
    """One model's part in a consultation."""

    lane_index: int
    role: Literal["primary", "additional", "synthesis"]
    status: LaneStatus
    model_id: str
    chat_id: str = Field(description="Continues this lane alone.")
    turn: int
    error: Problem | None
    response: str = Field(description="The answer, or as much as was written before the lane ended.")
    next_offset: int | None = omitted_when_empty("Where the response goes on, when `max_chars` cut it.")
    cut_off: bool | None = omitted_when_empty("The model stopped at its output limit.")
    citations: list[Citation]
    citations_not_shown: int | None = omitted_when_empty("How many `max_chars` left off; faults come first.")
    usage: Usage
    seconds: float | None
    warnings: list[str]
    activity: str | None = omitted_when_empty("What an unfinished lane is doing.")
    model_reason: str | None = omitted_when_empty("Why Oracle chose the model, when nobody named one.")
    answered_by: str | None = omitted_when_empty("The model that answered, where `model_id` does not say.")
    compared: list[int] | None = omitted_when_empty("The lanes that a synthesis read.")


@dataclass(frozen=True)
class View:
    id: str
    kind: str
    mode: str
    question: str
    created_at: datetime
    workspace: str
    lanes: list[LaneResult]
    synthesis: LaneResult | None
    receipt: Receipt
    warnings: list[str]
    export_path: str | None = None
    export_error: Problem | None = None

    @property
    def status(self) -> GroupStatus:
        comparing = self.synthesis is not None and self.synthesis.status in WORKING
        return "running" if comparing else group_status([lane.status for lane in self.lanes])


def session_folder(consultation_id: str) -> Path:
    return home_dir() / "sessions" / consultation_id


def group_status(statuses: list[LaneStatus]) -> GroupStatus:
    if any(status in UNFINISHED for status in statuses):
        return "running"
    if "completed" in statuses:
        return "completed" if set(statuses) == {"completed"} else "partial_failure"
    return "cancelled" if "cancelled" in statuses else "failed"


def ask_status(status: LaneStatus) -> LaneStatus:
    return "running" if status == "queued" else status
