"""A request or stream that is being served, which can be ended from outside with a reason."""

import asyncio
from types import TracebackType

from oracle_mcp.core.errors import OracleError


class Opening:
    """After `close`, the block inside `async with` is cancelled and the reason is raised in its place."""

    def __init__(self, *, is_stream: bool) -> None:
        self.is_stream = is_stream
        self._reason: OracleError | None = None
        self._task: asyncio.Task[object] | None = None

    def close(self, reason: OracleError) -> None:
        if self._task and self._reason is None:
            self._reason = reason
            self._task.cancel()

    async def __aenter__(self) -> None:
        self._task = asyncio.current_task()

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        task, self._task = self._task, None
        if task and self._reason:
            task.uncancel()
            raise self._reason from None
