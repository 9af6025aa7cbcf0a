"""Waits and input searches on the embedded mGBA, against PyBoy in the same run."""

import os
import shutil
import statistics
import subprocess
import time
from pathlib import Path

import emulua
from benchmarks.measure import report

_FRAMES, _TRIES, _TURNS = 6000, 100, 5
_START = "for _ = 1, 6 do mcp.play('.*100 Start*4 .*46 A*4') end start = mcp.snapshot()"
_WAIT = f"mcp.wait({_FRAMES})"
_DRAWN = f"mcp.wait_until(function() end, {_FRAMES})"
_SEARCH = f"for _ = 1, {_TRIES} do mcp.restore(start) mcp.play('Right*60') mcp.read(0xC0A2) end"


def _pyboy(rom: Path, folder: Path) -> list[float]:
    """EMULUA_BENCH_PYBOY names a Python that has it. It would write its save beside the ROM."""
    if not (python := os.environ.get("EMULUA_BENCH_PYBOY")) or rom.suffix == ".gba":
        return []
    command = [python, Path(__file__).with_name("pyboy_peer.py"), shutil.copy(rom, folder), str(_FRAMES), str(_TRIES)]
    return [float(line) for line in subprocess.run(command, capture_output=True, text=True).stdout.split()[-3:]]


def against_pyboy(roms: list[Path], folder: Path) -> None:
    """Each at its best of five turns, taken alternately."""
    ratios = []
    for rom in roms:
        with emulua.launch(rom, "mgba", private=True) as game:
            game.execute(_START)

            def seconds(code: str) -> float:
                game.execute("mcp.restore(start)")
                began = time.perf_counter()
                game.execute(code, timeout_ms=600_000)
                return time.perf_counter() - began

            turns = [[*map(seconds, (_WAIT, _DRAWN, _SEARCH)), *_pyboy(rom, folder)] for _ in range(_TURNS)]
        wait, each, search, *theirs = map(min, zip(*turns, strict=True))
        report(
            rom.name,
            "wait; wait_until; tries a second",
            f"{_FRAMES / wait:.0f}; {_FRAMES / each:.0f} fps; {_TRIES / search:.0f}",
        )
        if theirs:
            ratios.append([theirs[0] / wait, theirs[1] / wait, theirs[2] / search])
            report(
                rom.name, "times PyBoy: drawing, not drawing, search", " ".join(f"{ratio:.2f}" for ratio in ratios[-1])
            )
    means = (f"{statistics.geometric_mean(column):.2f}" for column in zip(*ratios, strict=True))
    report("all", "the geometric means of those", " ".join(means) or "-")
