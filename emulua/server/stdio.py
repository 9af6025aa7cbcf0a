"""Standard input and output for the SDK, made to suit a plain shell pipeline too.

The SDK drops the replies that it still owes when its input ends, and refuses an `initialize` that has no
parameters. So the end of input is held back until every request is answered, and those are filled in.
"""

import asyncio
import json
import logging
import os
import threading
from collections import Counter
from collections.abc import AsyncIterator
from typing import Any, cast

from mcp.server import Server
from mcp.server.stdio import stdio_server

from emulua.logs import tolerate

_log = logging.getLogger(__name__)

_INITIALIZE = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "", "version": ""}}
# A line that is not a valid request may or may not get an error back.
_LAST_WORDS_SECONDS = 0.05


def _message(line: str) -> dict[str, Any]:
    with tolerate(_log, "parse a line", ValueError, RecursionError):
        message = json.loads(line)
        if isinstance(message, dict):
            return message
    return {}


class _Streams:
    def __init__(self) -> None:
        self._lines: asyncio.Queue[str] = asyncio.Queue()
        self._owed: Counter[str] = Counter()
        self._settled = asyncio.Event()
        # Stray prints go to standard error, where they cannot break a frame.
        self._output = os.fdopen(os.dup(1), "wb")
        os.dup2(2, 1)
        # On Windows, a library that loads would wait for a read of descriptor 0 to end.
        self._input = os.dup(0)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        threading.Thread(target=self._read, args=[asyncio.get_running_loop()], daemon=True).start()

    def _read(self, loop: asyncio.AbstractEventLoop) -> None:
        with (
            tolerate(_log, "pass input on to a server that has ended", RuntimeError),
            open(self._input, encoding="utf-8-sig", errors="replace") as lines,
        ):
            for line in lines:
                loop.call_soon_threadsafe(self._lines.put_nowait, line)
            loop.call_soon_threadsafe(self._lines.put_nowait, "")

    def _settle(self, request_id: object) -> None:
        self._owed -= Counter([str(request_id)])
        self._settled.set()

    async def __aiter__(self) -> AsyncIterator[str]:
        while line := await self._lines.get():
            _log.debug("from the MCP client: %.2000r", line)
            message = _message(line)
            method, params = message.get("method"), message.get("params") or {}
            if method == "initialize" and isinstance(params, dict):
                line = json.dumps(message | {"params": _INITIALIZE | params})
            if method == "notifications/cancelled" and isinstance(params, dict):
                self._settle(params.get("requestId"))
            elif method and type(message.get("id")) in (int, str):
                self._owed[str(message["id"])] += 1
            if line.strip():
                yield line
        while self._owed:
            self._settled.clear()
            await self._settled.wait()
        await asyncio.sleep(_LAST_WORDS_SECONDS)

    async def write(self, line: str) -> None:
        _log.debug("to the MCP client: %.2000r", line)
        message = _message(line)
        try:
            self._output.write(line.encode())
            self._output.flush()
        except OSError as error:
            _log.info("the MCP client has gone, so nothing is owed to it: %r", error)
            self._owed.clear()
            self._settled.set()
        if "method" not in message:
            self._settle(message.get("id"))

    async def flush(self) -> None:
        """`write` has done it."""


async def run(server: Server[Any]) -> None:
    streams = cast(Any, _Streams())
    async with stdio_server(stdin=streams, stdout=streams) as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())
