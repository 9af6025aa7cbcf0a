"""The hosts in a side process: libretro beside its cores' own speed, RetroArch beside its peer, and PINE."""

import os
import random
import shutil
import struct
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from unittest import mock

import pytest

import emulua
from benchmarks.measure import EMULUA, median_ms, report, serving
from emulua.launcher import cores
from emulua.paths import Home
from tests.hosts import GAMES
from tests.hosts.pcsx2 import SLOT, Pcsx2
from tests.hosts.side import RetroArch

FRAMES, EWRAM, ADVANCES = 0x020000A8, 0x02000000, 600
#: Runs a core with nothing between its frames, and with C's do-nothing in place of every callback that can be.
BARE_LOOP = """
import ctypes, pathlib, sys, time
from emulua.hosts.libretro.core import Core
core, rom, frames = Core(pathlib.Path(sys.argv[1])), pathlib.Path(sys.argv[2]), int(sys.argv[3])
core.start(rom.parent, rom.parent)
core.load(rom, rom.read_bytes(), 2)
core._library.retro_set_video_refresh(ctypes.pythonapi.Py_IsInitialized)
run = core._library.retro_run
for _ in range(120): run()
began = time.perf_counter()
for _ in range(frames): run()
print(time.perf_counter() - began, file=sys.stderr)
"""


def seconds(job: Callable[[], object]) -> float:
    began = time.perf_counter()
    job()
    return time.perf_counter() - began


async def libretro(home: Home, roms: list[Path], frames: int = 4000) -> None:
    for rom in [*(GAMES / f"quest.{system}" for system in ("nes", "sfc", "gb")), *roms]:
        own, ours = [], []
        for _ in range(3):
            bare = [sys.executable, "-c", BARE_LOOP, cores.require(home, rom), rom, str(frames)]
            own.append(float(subprocess.run(bare, capture_output=True, check=True).stderr.split()[-1]))
            with emulua.launch(rom, "libretro", private=True) as game:
                game.execute("mcp.wait(120)")
                ours.append(seconds(lambda: game.execute(f"mcp.wait({frames})", timeout_ms=120_000)))
        figure = f"{frames / min(ours):.0f} fps, {min(own) / min(ours):.0%} of the core's own"
        report(f"libretro {rom.name}", "a waiting snippet", figure)
    async with serving([*EMULUA, "serve"]) as server:
        began = time.perf_counter()
        await server.tool("emulators", action="launch", rom=str(GAMES / "quest.nes"), emulator="libretro")
        report("libretro", "launch", f"{time.perf_counter() - began:.2f} s")
        report("libretro", "a small read", f"{await median_ms(lambda: server.lua('mcp.read(0xA2)'), 500):.2f} ms")


async def retroarch(home: Home, folder: Path) -> None:
    host = RetroArch(home, folder / "retroarch", "quest.gba").start_emulator()
    try:
        await _emulua_on_retroarch(host)
        if program := shutil.which("mcp-retroarch"):
            await _peer_on_retroarch(host, program)
        else:
            report("mcp-retroarch", "is not on PATH", "-")
    finally:
        host.close()


async def _emulua_on_retroarch(host: RetroArch) -> None:
    async with serving([*host.inside, *EMULUA, "serve"]) as server:
        await server.tool("emulators", action="attach", emulator="retroarch", port=host.port)
        one, whole = f"mcp.read({FRAMES}, 'u16')", "#mcp.bytes(0, nil, 'ewram')"
        report("retroarch", "a lone read, 0.2 s apart", f"{await median_ms(lambda: server.lua(one), 100, 0.2):.1f} ms")
        report("retroarch", "256 KiB of RAM", f"{await median_ms(lambda: server.lua(whole), 30, 0.05):.0f} ms")
        began = time.perf_counter()
        code = f"mcp.hold() local first = {one} mcp.wait({ADVANCES}) return {one} - first"
        moved = (await server.lua(code, timeout_ms=60_000)).split()[0]
        report("retroarch", f"{ADVANCES} frame advances", f"{moved} frames, in {time.perf_counter() - began:.1f} s")
        report("retroarch", "a state", f"{await median_ms(lambda: server.lua('mcp.save_state()'), 10):.0f} ms")
        await server.lua("mcp.release()")


async def _peer_on_retroarch(host: RetroArch, program: str) -> None:
    async with serving([*host.inside, program], RETROARCH_PORT=str(host.port)) as server:

        async def frames() -> int:
            text = await server.tool("retroarch_read_memory", address=FRAMES, length=2)
            return int.from_bytes(bytes.fromhex(text.splitlines()[-1]), "little")

        async def whole() -> None:
            for start in range(EWRAM, EWRAM + 0x40000, 4096):
                await server.tool("retroarch_read_memory", address=start, length=4096)

        report("mcp-retroarch", "a lone read, 0.2 s apart", f"{await median_ms(frames, 100, 0.2):.1f} ms")
        report("mcp-retroarch", "256 KiB of RAM", f"{await median_ms(whole, 3):.0f} ms")
        host.tell("FRAMEADVANCE")
        first, began = await frames(), time.perf_counter()
        for _ in range(ADVANCES):
            await server.tool("retroarch_frame_advance")
        figure = f"{await frames() - first} frames, in {time.perf_counter() - began:.1f} s"
        report("mcp-retroarch", f"{ADVANCES} frame advances", figure)


SEARCH_STEPS = [
    "s = mcp.search{type = 'u32'}",
    "s:filter('unchanged')",
    "s:filter('above', 1000)",
    "s:filter('changed')",
    "s = mcp.search{value = 100, type = 'u32'}",
    "s = mcp.search{value = 100}",
    "s = mcp.search()",
    "s:filter('below', 100)",
    "s:filter('above', 50)",
    "s:filter('increased')",
    "s = mcp.search()",
    "s:filter('differs', 0)",
    "s:filter('decreased')",
]


async def pine(home: Home, folder: Path) -> None:
    try:
        host = Pcsx2(home, folder / "pcsx2")
    except pytest.skip.Exception as skipped:
        return report("pcsx2", str(skipped), "-")
    with host, mock.patch.dict(os.environ, host.variables):
        with host.connect() as client:
            words = [struct.pack("<BI", 2, at) for at in range(0x100000, 0x101000, 4)]
            by_word = min(seconds(lambda: [host.ask(word, client) for word in words]) for _ in range(5))
        report("pcsx2", "4 KiB, word by word on a bare socket", f"{by_word * 1000:.1f} ms")
        # A game fills its RAM, so the search is timed on noise.
        (home.work / "noise").write_bytes(random.Random(1).randbytes(30 << 20))
        async with serving([*EMULUA, "serve"]) as server:
            await server.tool("emulators", action="attach", emulator="pcsx2", port=SLOT)
            await server.lua("mcp.write(0x200000, mcp.load('noise'))")
            call = await median_ms(lambda: server.lua("#mcp.bytes(0x100000, 4096)"), 200)
            report("pcsx2", "4 KiB, a whole MCP call", f"{call:.2f} ms")
            loop = await median_ms(lambda: server.lua("for _ = 1, 1000 do mcp.bytes(0x100000, 4096) end"), 3)
            report("pcsx2", "4 KiB, within a snippet", f"{loop / 1000:.2f} ms")
            for step in SEARCH_STEPS:
                if "creased" in step:
                    await server.lua("mcp.write(0x200001, mcp.load('noise'):sub(2 + math.random(9)))")
                began = time.perf_counter()
                await server.lua(step, timeout_ms=120_000)
                report("pcsx2", step, f"{time.perf_counter() - began:.2f} s")
