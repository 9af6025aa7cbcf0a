"""The other MCP servers for mGBA, each on the same embedded host and game as emulua."""

import json
import os
import re
import shutil
import subprocess
import time
from pathlib import Path

from benchmarks.measure import back_to_back, median_ms, report, serving
from emulua.launcher import embedded
from tests.hosts import GAMES

ROM, FRAMES, EWRAM = GAMES / "quest.gba", 0x020000A8, 0x02000000


async def mcp_mgba(folder: Path) -> None:
    program = shutil.which("mcp-mgba")
    if not program:
        return report("mcp-mgba", "is not on PATH", "-")
    bridge = Path(program).resolve().parent.parent / "lua" / "bridge.lua"
    with subprocess.Popen([embedded.host_program(), bridge, ROM], stdout=subprocess.DEVNULL) as host:
        try:
            time.sleep(1)
            async with serving([program]) as server:

                async def frames() -> int:
                    text = await server.tool("mgba_read16", address=FRAMES)
                    return int(re.findall(r": (\d+)", text)[0])

                async def all_ram() -> None:
                    for start in range(EWRAM, EWRAM + 0x40000, 4096):
                        await server.tool("mgba_read_range", address=start, length=4096)

                report("mcp-mgba", "back-to-back calls", await back_to_back(frames, frames))
                report("mcp-mgba", "a lone call, 0.2 s apart", f"{await median_ms(frames, 60, 0.2):.1f} ms")
                report("mcp-mgba", "256 KiB of RAM", f"{await median_ms(all_ram, 3):.0f} ms")
                report("mcp-mgba", "tools/list", f"{await server.tools_bytes()} bytes")
        finally:
            host.kill()


async def mgba_live_mcp(folder: Path) -> None:
    program = shutil.which("mgba-live-mcp")
    if not program:
        return report("mgba-live-mcp", "is not on PATH", "-")
    # It starts `mgba-qt ... --script SCRIPT -l LEVEL ROM`, which needs 0.11.
    adapter = folder / "mgba"
    adapter.write_text(f'#!/bin/sh\nshift $(($# - 4))\nexec "{embedded.host_program()}" "$1" "$4"\n')
    adapter.chmod(0o700)
    async with serving([program], HOME=os.fspath(folder)) as server:
        await server.tool("mgba_live_start", rom=str(ROM), mgba_path=str(adapter), session_id="s")
        try:

            async def frames() -> int:
                text = await server.tool("mgba_live_run_lua", session="s", code=f"return emu:read16({FRAMES})")
                return int(re.findall(r'"result":(\d+)', json.dumps(json.loads(text), separators=",:"))[0])

            async def all_ram() -> None:
                await server.tool("mgba_live_read_range", session="s", start=EWRAM, length=0x40000)

            report("mgba-live-mcp", "back-to-back calls", await back_to_back(frames, frames))
            report("mgba-live-mcp", "a lone call, 0.2 s apart", f"{await median_ms(frames, 60, 0.2):.1f} ms")
            report("mgba-live-mcp", "256 KiB of RAM", f"{await median_ms(all_ram, 3):.0f} ms")
            report("mgba-live-mcp", "tools/list", f"{await server.tools_bytes()} bytes")
        finally:
            await server.tool("mgba_live_stop", session="s")
