"""The demo: what a model would send to find a game's health and freeze it."""

import base64
import os
import sys
from typing import Any

from mcp import Client, StdioServerParameters, types
from rich.console import Console
from rich.syntax import Syntax

from emulua.paths import DEMO_GAME, Home

_STEPS = [
    ("Boot the game and look", 'mcp.wait(30)\nmcp.screenshot()\nreturn mcp.find_text("THE DRAGON")[1].text'),
    (
        "Find what drops when A is pressed",
        's = mcp.search{value = 100}\nmcp.press("A")\nreturn s:filter("decreased")',
    ),
    (
        "See which instruction writes it",
        'health = s:addresses()[1]\nreturn mcp.who_writes(health, function() mcp.press("A") end)',
    ),
    (
        "Freeze it, and take five hits",
        'mcp.freeze(health, 99, "invincible")\nfor _ = 1, 5 do mcp.press("A") end\n'
        "mcp.screenshot()\nreturn mcp.read(health)",
    ),
]


async def play() -> bool:
    console, home = Console(highlight=False, markup=False, soft_wrap=True), Home()
    server = StdioServerParameters(command=sys.executable, args=["-m", "emulua", "serve"], env=dict(os.environ))
    pictures = 0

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
        if await call("emulators", "Start the embedded mGBA", action="launch", rom=str(DEMO_GAME)) is None:
            return False
        for title, code in _STEPS:
            if await call("execute_lua", title, code=code, description=title) is None:
                return False
        if await call("clear_callbacks", "End the cheat", label="invincible") is None:
            return False
    console.print("\nNext: `emulua log` shows these calls, and `emulua setup` connects your own emulator.")
    return True
