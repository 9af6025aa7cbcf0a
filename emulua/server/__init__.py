"""The MCP server: three tools and the help as resources, on the one client."""

import asyncio
import base64
import logging
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from pydantic import BaseModel, ValidationError

from emulua import __version__, launcher, roms, variables
from emulua.client import Client
from emulua.errors import EmuluaError
from emulua.link.connection import Cancel
from emulua.link.messages import Card, Request
from emulua.logs import tolerate
from emulua.paths import BRIDGES, KINDS
from emulua.result import Result
from emulua.server import stdio, tools
from emulua.source import printable

_log = logging.getLogger(__name__)

MAX_WAITING_CALLS = 256

_PROGRESS_SECONDS = 1.0
_HELP_URI = "emulua://help/"
_HELP = {"mcp": "The mcp library"} | {kind: f"What is particular to {kind}" for kind in KINDS}

Context = ServerRequestContext[Any]


def _text(text: str, *pictures: types.ImageContent, is_error: bool = False) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=printable(text)), *pictures], is_error=is_error)


def _present(result: Result) -> types.CallToolResult:
    images = []
    if result.pictures:
        from emulua.pictures import readable

        encoded = (base64.b64encode(readable(png)).decode() for png in result.pictures)
        images = [types.ImageContent(data=data, mime_type="image/png") for data in encoded]
    return _text(f"{result.body() or 'ok'}\n---\n{result.trailer()}", *images, is_error=not result.ok)


class Tools:
    def __init__(self, client: Client) -> None:
        self._client = client
        #: One thread for each emulator, so that its calls run in the order that they came.
        self._lanes: dict[str | None, ThreadPoolExecutor] = defaultdict(lambda: ThreadPoolExecutor(1))
        self._waiting: Counter[str | None] = Counter()
        self._launched: list[launcher.Launched] = []

    def close(self) -> None:
        for lane in self._lanes.values():
            lane.shutdown(cancel_futures=True)
        self._client.close()
        for launched in self._launched:
            launched.stop()

    async def listing(self, context: Context, params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=tools.listing(self._client.unsafe))

    async def call(self, context: Context, params: types.CallToolRequestParams) -> types.CallToolResult:
        model = tools.ARGUMENTS.get(params.name)
        if model is None:
            raise MCPError(types.INVALID_PARAMS, f"no tool {params.name!r}; there are {', '.join(tools.ARGUMENTS)}")
        try:
            if self._waiting.total() >= MAX_WAITING_CALLS:
                raise EmuluaError(f"{MAX_WAITING_CALLS} calls are already waiting")
            lane, job = self._plan(model.model_validate(params.arguments or {}))
            return await self._in_lane(context, lane, job)
        except ValidationError as error:
            problem = "; ".join(f"{'.'.join(map(str, one['loc']))}: {one['msg']}" for one in error.errors())
        except (EmuluaError, OSError) as error:
            problem = str(error)
        return _text(problem if model is tools.Emulators else f"did not run: {problem}", is_error=True)

    def _plan(self, arguments: BaseModel) -> tuple[str | None, Callable[[Cancel], types.CallToolResult]]:
        assert isinstance(arguments, tools.ExecuteLua | tools.ClearCallbacks | tools.Emulators)
        if isinstance(arguments, tools.Emulators) and arguments.action != "reload":
            return None, lambda _: _text(self._manage(arguments))
        card = None
        # A call that follows a launch is for that emulator, so it waits in the same lane.
        if arguments.emulator or not self._waiting[None]:
            # The job chooses again, with patience, and reports what is wrong.
            with tolerate(_log, "choose an emulator at once", EmuluaError):
                card = self._client.choose(arguments.emulator, patience=0)
                self._client.stay_with(card)
        lane = card.id if card else None
        if isinstance(arguments, tools.Emulators):  # A reload takes its turn among that emulator's calls.
            if arguments.rom and not (card and card.rom_path == str(roms.locate(Path(arguments.rom)))):
                raise EmuluaError("reload reads the launched ROM's file again, and takes no other; use launch")
            return lane, lambda _: _text(self._client.reload(card.id if card else arguments.emulator))
        if isinstance(arguments, tools.ClearCallbacks):
            return lane, lambda cancel: _present(self._client.clear(arguments.label, arguments.emulator, cancel, card))
        request = Request(arguments.code, arguments.description, arguments.timeout_ms)
        return lane, lambda cancel: _present(self._client.execute(request, arguments.emulator, cancel, card))

    async def _in_lane(
        self, context: Context, lane: str | None, job: Callable[[Cancel], types.CallToolResult]
    ) -> types.CallToolResult:
        cancel, began = Cancel(), time.monotonic()
        if lane not in self._lanes and not self._waiting.total():
            self._waiting.clear()
            self._lanes.clear()  # Their threads end. Otherwise each emulator ever used would keep one.
        future = asyncio.get_running_loop().run_in_executor(self._lanes[lane], job, cancel)
        self._waiting[lane] += 1
        try:
            while not (await asyncio.wait([future], timeout=_PROGRESS_SECONDS))[0]:
                seconds = time.monotonic() - began
                await context.session.report_progress(round(seconds, 1), None, f"running for {seconds:.0f} s")
            return future.result()
        finally:
            self._waiting[lane] -= 1
            cancel.set()
            future.cancel()

    def _take_on(self, card: Card, started: launcher.Launched | None) -> None:
        self._client.stay_with(card)
        self._launched = [old for old in (*self._launched, started) if old and old.guardian.poll() is None]

    def _manage(self, arguments: tools.Emulators) -> str:
        home, cards = self._client.home, self._client.cards
        home.prepare()
        if arguments.action == "stop":
            return self._client.stop(arguments.emulator).farewell()
        if arguments.action == "list":
            lines = [card.describe() for card in cards.public()] + cards.problems
            return "\n".join(lines) or 'no emulator is connected; action "launch" starts one'
        if arguments.action == "attach":
            card, started = launcher.attach(home, arguments.emulator, arguments.port)
            self._take_on(card, started)
            return f'{card.describe()}\nmcp.help("native") says what works there.'
        if not arguments.rom:
            raise EmuluaError("launch needs `rom`, the path of a ROM file")
        launched = launcher.start(home, Path(arguments.rom), arguments.emulator)
        self._take_on(launched.card, launched)
        hint = ["It stands at power-on: mcp.wait lets it boot."] * launched.card.windowless
        return "\n".join([f"launched {launched.card.describe()}", *launched.notes, *hint])


async def _list_resources(context: Context, params: object) -> types.ListResourcesResult:
    resources = [
        types.Resource(uri=_HELP_URI + name, name=name, description=title, mime_type="text/markdown")
        for name, title in _HELP.items()
    ]
    return types.ListResourcesResult(resources=resources)


async def _read_resource(context: Context, params: types.ReadResourceRequestParams) -> types.ReadResourceResult:
    name = params.uri.removeprefix(_HELP_URI)
    if name not in _HELP:
        raise MCPError(types.INVALID_PARAMS, f"no resource {params.uri}")
    text = (BRIDGES / "emulua" / "help" / f"{name}.md").read_text("utf-8")
    contents = types.TextResourceContents(uri=params.uri, text=text, mime_type="text/markdown")
    return types.ReadResourceResult(contents=[contents])


def serve(client: Client) -> None:
    """Serve on standard input and output until the input ends."""
    variables.restore(client.home)
    handlers = Tools(client)
    server: Server[Any] = Server(
        "emulua",
        version=__version__,
        on_list_tools=handlers.listing,
        on_call_tool=handlers.call,
        on_list_resources=_list_resources,
        on_read_resource=_read_resource,
    )
    server.middleware.clear()  # The SDK's own is OpenTelemetry, which costs each call and has no reader here.
    # A bridge that is already loaded waits for the folder. Calls report a failure.
    with tolerate(_log, "prepare the meeting folder", EmuluaError):
        client.home.prepare()
    try:
        asyncio.run(stdio.run(server))
    finally:
        handlers.close()
