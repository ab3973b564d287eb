"""A seat is a lane before it is stored: a model, a conversation, and as much of it as fits."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from sqlalchemy.orm import Session

from oracle_mcp.adapters.models import routes
from oracle_mcp.adapters.models.protocol import Media, Options, Route
from oracle_mcp.core.clock import new_id
from oracle_mcp.core.errors import BadInput, OracleError, TooLarge
from oracle_mcp.core.phrases import counted, few
from oracle_mcp.core.settings.schema import Settings
from oracle_mcp.features.consult import turns
from oracle_mcp.features.consult.brief import Brief
from oracle_mcp.features.consult.records import PASTE, UNFINISHED, Receipt
from oracle_mcp.features.consult.turns import Turn
from oracle_mcp.features.context.tokens import count_tokens
from oracle_mcp.store.tables.consultations import Lane

UNSUPPORTED = "ORACLE_UNSUPPORTED"
# The estimate is seldom further out than this. Between these shares of a window, tokens are counted.
_SURELY_FITS, _SURELY_TOO_MUCH = 0.4, 2.5


@dataclass
class Seat:
    model_id: str
    route: Route | None
    reason: str | None = None
    error: OracleError | None = None
    """Why there is no route."""
    chat_id: str = field(default_factory=lambda: new_id("chat"))
    turn: int = 1
    history: list[Turn] = field(default_factory=list)
    input_tokens: int = 0
    warnings: list[str] = field(default_factory=list)


def seat_for(model: str | None, backend: str | None, settings: Settings, client: str | None) -> Seat:
    """A seat for the model so named. One that cannot be reached carries the error."""
    named = [name for name in (model, backend, settings.model, settings.backend) if name and name != "auto"]
    if named and named[0].partition("/")[0] == PASTE:
        return Seat(named[0], Route(id=named[0], backend=PASTE))
    try:
        if not named:
            choice = routes.choose(settings, client)
            return Seat(choice.route.id, choice.route, choice.reason)
        route = routes.resolve(model, backend, settings)
    except OracleError as error:
        return Seat(named[0] if named else "auto", None, error=error)
    return Seat(route.id, route)


def seat_as_before(lane: Lane, settings: Settings) -> Seat:
    """A seat for a lane's model. A configured gateway must not take its route's id for a name of its own."""
    if lane.route is None:
        return seat_for(lane.model_id, None, settings, None)
    return seat_for(lane.route["id"], None, settings.model_copy(update={"backend": None}), None)


def refuse_if_misspelt(model: str | None, backend: str | None, settings: Settings) -> None:
    """For a name that is being saved. One that only lacks its key passes, since that may be set elsewhere."""
    error = seat_for(model, backend, settings, None).error if model not in (None, "auto") or backend else None
    if isinstance(error, BadInput):
        raise error


def refuse_if_none_can_answer(seats: Sequence[Seat]) -> None:
    errors = [seat.error for seat in seats if seat.error]
    if errors and len(errors) == len(seats):
        raise errors[0]


def join_chat(session: Session, seat: Seat, chat_id: str, earlier: Sequence[Lane], brief: Brief) -> None:
    seat.chat_id = chat_id
    seat.turn = earlier[-1].turn + 1 if earlier else 1
    seat.history = turns.earlier_turns(session, earlier, brief.parts, brief.admits)
    if unanswered := len(earlier) - len(seat.history):
        seat.warnings.append(
            f"Not sent again: {counted(unanswered, 'earlier turn')} that got no answer, with any files."
        )


def refuse_if_busy(chat_id: str, earlier: Sequence[Lane]) -> None:
    for lane in earlier:
        if lane.status in UNFINISHED:
            raise BadInput(
                f"The conversation {chat_id} is still waiting for an answer to {lane.consultation_id}.",
                f"Run `oracle wait {lane.consultation_id}` or `oracle cancel {lane.consultation_id}` first.",
                code="ORACLE_CONVERSATION_BUSY",
            )


def fit(seat: Seat, brief: Brief, options: Options) -> None:
    """Refuse what the seat's model cannot take, and shorten its history until the rest fits."""
    route = seat.route
    seat.input_tokens = _estimate(seat, brief)
    if route is None:
        return
    check_options(route, options)
    _check_media(route, brief.media)
    window = route.context_window
    if window is None or seat.input_tokens < window * _SURELY_FITS:
        return
    scale = 1.0
    if _estimate(replace(seat, history=[]), brief) < window * _SURELY_TOO_MUCH:
        text = turns.as_one_text(brief.system, turns.messages(seat.history, brief.parts, brief.question))
        scale = (count_tokens(text) + brief.media_tokens) / seat.input_tokens
    _shorten(seat, brief, window / scale)
    seat.input_tokens = round(_estimate(seat, brief) * scale)
    if seat.input_tokens > window:
        raise _too_large(route, seat.input_tokens, brief.receipt)


def check_unchanged(
    route: Route, tokens: int, media: Sequence[Media], options: Options, receipt: Receipt
) -> None:
    """The same refusals as `fit`, for a stored request, which goes as it is or not at all."""
    check_options(route, options)
    _check_media(route, media)
    if route.context_window and tokens > route.context_window:
        raise _too_large(route, tokens, receipt)


def check_options(route: Route, options: Options) -> None:
    """A group's other lanes answer without the tools of its browser lanes."""
    for name, value in options.without_tools():
        if value is not None and name not in route.options:
            raise BadInput(
                f"{route.id} cannot honour --{name.replace('_', '-')}.",
                "Leave it out, or name another model.",
                code=UNSUPPORTED,
            )


def _estimate(seat: Seat, brief: Brief) -> int:
    return brief.text_tokens + brief.media_tokens + sum(turn.tokens for turn in seat.history)


def _shorten(seat: Seat, brief: Brief, room: float) -> None:
    excess = _estimate(seat, brief) - room
    dropped_paths: list[str] = []
    for index, turn in enumerate(seat.history):
        if excess > 0 and turn.parts:
            excess -= sum(part.tokens for part in turn.parts.values())
            dropped_paths += [part.path for part in turn.parts.values()]
            seat.history[index] = replace(turn, parts={})
    dropped_turns = 0
    while excess > 0 and seat.history:
        excess -= seat.history.pop(0).tokens
        dropped_turns += 1
    if dropped_paths:
        names = few(dropped_paths)
        seat.warnings.append(f"To fit the window, files of earlier turns were not sent again: {names}.")
    if dropped_turns:
        seat.warnings.append(
            f"To fit the window, the oldest {dropped_turns} of the earlier turns were left out."
        )


def _check_media(route: Route, attached: Sequence[Media]) -> None:
    for media in attached:
        is_pdf = media.media_type == "application/pdf"
        if not _takes_pdfs(route) if is_pdf else route.images is False:
            raise BadInput(
                f"{media.name} is {'a PDF' if is_pdf else 'an image'}, which {route.id} cannot read.",
                "Leave it out, or name a model that can. If this one can: "
                f"oracle config set models.{route.id}.{'pdf' if is_pdf else 'images'} true",
                code=UNSUPPORTED,
            )
        if not is_pdf and route.max_image_bytes and len(media.data) > route.max_image_bytes:
            raise TooLarge(
                f"{media.name} is {len(media.data):,} bytes; {route.id} takes images of up to "
                f"{route.max_image_bytes:,}.",
                "Crop it or save it smaller.",
            )


def _takes_pdfs(route: Route) -> bool:
    # An unknown model is tried with images. Not so with a PDF, which compatible servers drop without a word.
    return route.id.startswith(("anthropic/", "gemini/", PASTE)) if route.pdf is None else route.pdf


def _too_large(route: Route, tokens: int, receipt: Receipt) -> TooLarge:
    items = [*receipt.files, *(receipt.attachments or ())]
    largest = sorted(items, key=lambda item: -item.tokens)[:5]
    named = ", ".join(f"{item.path} ({item.tokens:,})" for item in largest)
    return TooLarge(
        f"The request is about {tokens:,} tokens, and {route.id} takes {route.context_window:,}. "
        + "Nothing was sent."
        + f" The largest: {named}." * bool(largest),
        "Leave files out with '!PATTERN', send a part with PATH:10-80, or name a model with a larger window.",
        details={
            "tokens": tokens,
            "context_window": route.context_window,
            "largest": [{"path": item.path, "tokens": item.tokens} for item in largest],
        },
    )
