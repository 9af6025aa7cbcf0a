"""Calls through a real MCP client to real emulators that run at the console's speed."""

import asyncio
import os
import re
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import psutil

import emulua
from benchmarks.measure import EMULUA, Call, Server, back_to_back, cpu_percent, median_ms, report, serving
from emulua.launcher import embedded
from emulua.paths import BRIDGES

# Longer than the bridge stays attentive after a call.
COLD_GAP = 6.5


NOOP = [sys.executable, str(Path(__file__).with_name("noop_server.py"))]


async def against_floor(call: Call, floor: Server) -> str:
    """In alternate turns, because a shared machine's speed drifts."""
    turns = [(await median_ms(call, 100), await median_ms(lambda: floor.lua("1"), 100)) for _ in range(40)]
    ours, nothing = map(statistics.median, zip(*turns, strict=True))
    return f"{ours:.2f} ms, {ours / nothing:.1f} times the no-op's {nothing:.2f} ms"


async def on_host(subject: str, host: Any, transport: str, cold: bool) -> None:
    counter = {".gb": 0xC0A8, ".gba": 0x020000A8, ".nes": 0xA8}[host.rom.suffix]
    async with serving([*EMULUA, "serve", "--transport", transport]) as server, serving(NOOP) as floor:

        async def frames() -> int:
            return int((await server.lua(f"mcp.read({counter}, 'u16')")).partition("\n")[0])

        await server.lua("mcp.release() mcp.wait(200)")
        first, began = await frames(), time.perf_counter()
        await asyncio.sleep(12)
        report(subject, "the game, left alone", f"{(await frames() - first) / (time.perf_counter() - began):.1f} fps")
        report(subject, "back-to-back calls", await back_to_back(frames, frames))
        report(subject, "a lone call, 0.2 s apart", f"{await median_ms(frames, 60, 0.2):.1f} ms")
        if cold:
            report(subject, f"a lone call, {COLD_GAP} s apart", f"{await median_ms(frames, 15, COLD_GAP):.1f} ms")
        await server.lua("mcp.hold()")
        report(subject, "one call while held", await against_floor(frames, floor))
        wakers = [
            p for p in psutil.process_iter(["cmdline"]) if any(host.card().boot in a for a in p.info["cmdline"] or [])
        ]
        report(subject, "CPU while held", f"{await cpu_percent([psutil.Process(host.card().pid), *wakers]):.1f}%")
        report(subject, "CPU of the idle server", f"{await cpu_percent([server.process], 2):.1f}%")
        await server.lua("mcp.release()")
        if host.rom.suffix == ".gba":
            await _bulk(subject, server, host.home.work, transport)
        if host.kind == "mesen":
            await _fast_forward(subject, server, host)
        if subject == "mgba socket":
            report(subject, "tools/list", f"{await server.tools_bytes()} bytes")


async def _bulk(subject: str, server: Server, work: Path, transport: Any) -> None:
    async def to_file() -> None:
        await server.lua("mcp.save('ram.bin', mcp.bytes(0, nil, 'ewram'))")
        assert len((work / "ram.bin").read_bytes()) == 0x40000

    report(subject, "256 KiB of RAM, by MCP into a file", f"{await median_ms(to_file, 20, 0.2):.1f} ms")
    with emulua.connect(transport=transport) as game:

        async def to_python() -> None:
            assert len(game.execute("mcp.bytes(0, nil, 'ewram')").value) == 0x40000

        report(subject, "256 KiB of RAM, as a Python value", f"{await median_ms(to_python, 20, 0.2):.1f} ms")


async def _fast_forward(subject: str, server: Server, host: Any) -> None:
    async def frame() -> int:
        return int(re.findall(r"frame: (\d+)", await server.lua("1"))[0])

    host.send("fast")
    first, began = await frame(), time.perf_counter()
    await asyncio.sleep(5)
    report(
        subject,
        "fast-forward, begun just after a call",
        f"{(await frame() - first) / (time.perf_counter() - began):.0f} fps",
    )
    host.send("normal")


# Times the frames between the 2,000th and the last. With BRIDGE, that runs too, as in a window.
_UNPACED = """
    local bridge, last, count, began = os.getenv("BRIDGE"), 22000, 0
    emulua_flat_out = nil
    if bridge then dofile(bridge) end
    emulua_flat_out = true
    callbacks:add("frame", function()
      count = count + 1
      if count == 2000 then began = os.clock() end
      if count == last then print((os.clock() - began) / (last - 2000)) os.exit(0) end
    end)
"""


def unpaced(rom: Path, folder: Path) -> None:
    """The best of five turns each, taken alternately, since noise only ever slows a run."""
    script = folder / "unpaced.lua"

    def seconds_a_frame(**env: str) -> float:
        ran = subprocess.run([embedded.host_program(), script, rom], env=os.environ | env, capture_output=True)
        return float(ran.stdout.split()[-1])

    frames = 20_000 if rom.suffix != ".gba" else 3000
    script.write_text(_UNPACED.replace("22000", str(2000 + frames)))
    turns = [(seconds_a_frame(), seconds_a_frame(BRIDGE=str(BRIDGES / "mgba.lua"))) for _ in range(5)]
    alone, idle = map(min, zip(*turns, strict=True))
    report(rom.name, "the emulator alone", f"{1 / alone:.0f} fps")
    report(rom.name, "an idle bridge adds", f"{(idle - alone) * 1e6:.1f} us a frame, {idle / alone - 1:.1%}")


def process_ms(command: list[str], count: int = 9) -> float:
    times = []
    for _ in range(count):
        began = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True)
        times.append(time.perf_counter() - began)
    return statistics.median(times) * 1000


def start_up() -> None:
    sdk, run = process_ms([sys.executable, "-c", "import mcp"]), process_ms([*EMULUA, "run", "-e", "1"])
    report("command line", "importing mcp", f"{sdk:.0f} ms")
    report("command line", "emulua run -e 1", f"{run:.0f} ms, {run / sdk:.2f} of that")
