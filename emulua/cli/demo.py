"""The demo: what a model would send to find a game's health and freeze it."""

import base64
import os
import sys
from pathlib import Path
from typing import Any

from mcp import Client, StdioServerParameters, types
from rich.console import Console
from rich.syntax import Syntax

from emulua import launcher
from emulua.errors import EmuluaError
from emulua.paths import DEMO_GAMES, Home

_WATCH = "See which instruction writes it"
_STEPS = [
    ("Boot the game and look", 'mcp.wait(30)\nmcp.screenshot()\nreturn mcp.find_text("THE DRAGON")[1].text'),
    (
        "Find what drops when A is pressed",
        's = mcp.search{value = 100}\nmcp.press("A")\nreturn s:filter("decreased")',
    ),
    (
        _WATCH,
        'return mcp.who_writes(s:addresses()[1], function() mcp.press("A") end)',
    ),
    (
        "Freeze it, and take five hits",
        'health = s:addresses()[1]\nmcp.freeze(health, 99, "invincible")\nfor _ = 1, 5 do mcp.press("A") end\n'
        "mcp.screenshot()\nreturn mcp.read(health)",
    ),
]


def _game(home: Home) -> Path:
    """The first that something here can run."""
    home.prepare()
    refusals = []
    for game in DEMO_GAMES:
        try:
            launcher.choose(home, game)
            return game
        except EmuluaError as error:
            refusals.append(error)
    raise EmuluaError(f"the demo needs one emulator or core, and {refusals[0]}")


async def play() -> bool:
    console, home = Console(highlight=False, markup=False, soft_wrap=True), Home()
    server = StdioServerParameters(command=sys.executable, args=["-P", "-m", "emulua", "serve"], env=dict(os.environ))
    game, pictures = _game(home), 0

    async def call(tool: str, title: str, **arguments: Any) -> str | None:
        nonlocal pictures
        console.print(f"\n{tool}: {title}", style="bold")
        if "code" in arguments:
            console.print(Syntax(arguments["code"], "lua", theme="ansi_dark", background_color="default"))
        result = await client.call_tool(tool, arguments)
        text = "".join(block.text for block in result.content if isinstance(block, types.TextContent))
        if result.is_error:
            print(text, file=sys.stderr)
            return None
        console.print(text, style="green")
        for block in result.content:
            if isinstance(block, types.ImageContent):
                pictures += 1
                path = home.work / f"demo-{pictures}.png"
                path.write_bytes(base64.b64decode(block.data))
                console.print(f"picture: {path}")
        return text

    async with Client(server) as client:
        if await call("emulators", "Start the game", action="launch", rom=str(game)) is None:
            return False
        asked = {"code": "mcp.info().capabilities.watch", "description": "Ask what this emulator can do"}
        answer = (await client.call_tool("execute_lua", asked)).content[0]
        for title, code in _STEPS:
            if title == _WATCH and "true" not in getattr(answer, "text", "").splitlines():
                console.print(f"\nLeft out, as this core has no debugger: {title}", style="bold")
            elif await call("execute_lua", title, code=code, description=title) is None:
                return False
        if await call("clear_callbacks", "End the cheat", label="invincible") is None:
            return False
    console.print("\nNext: `emulua log` shows these calls, and `emulua setup` connects your own emulator.")
    return True
