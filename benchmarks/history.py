"""Undo, rewind and last_write, and what the history costs in speed and memory."""

import statistics
import time
from pathlib import Path

import psutil

import emulua
from benchmarks.measure import report
from tests.session import IMPORT

#: Gives a place in work RAM that the game wrote while it booted, and not since.
_WRITTEN_LONG_AGO = """
    local s = mcp.search()
    mcp.wait(300) s:filter("changed")
    mcp.wait(10000) s:filter("unchanged")
    for _, place in ipairs(s:addresses()) do
      local hit = mcp.last_write(place)
      if hit and mcp.frame() - hit.frame >= 10000 then return place end
    end"""


def _ms(game: emulua.Emulator, code: str) -> float:
    began = time.perf_counter()
    game.execute(code, timeout_ms=600_000)
    return (time.perf_counter() - began) * 1000


def travels(subject: str, game: emulua.Emulator) -> None:
    """Each undo follows a wait of another length, so that it finds the last state at another distance."""
    undos, rewinds = [], []
    game.execute("mcp.hold() mcp.wait(60)")
    for turn in range(15):
        game.execute(f"mcp.wait({turn * 23 + 1})", timeout_ms=60_000)
        game.execute("mcp.press('A')")
        undos.append(_ms(game, "mcp.undo()"))
        rewinds.append(_ms(game, "mcp.rewind(10)"))
    for title, times in (("undo", undos), ("rewind", rewinds)):
        report(subject, title, f"{statistics.median(times):.0f} ms, at most {max(times):.0f}")


def on_game(rom: Path, kind: str) -> None:
    subject = f"{rom.name} {kind}"
    with emulua.launch(rom, kind, private=True, unsafe=True) as game:
        place = game.execute(_WRITTEN_LONG_AGO, timeout_ms=600_000).value if kind == "mgba" else None
        if place is not None:
            took = min(_ms(game, f"mcp.last_write({place!r})") for _ in range(3))
            report(subject, "last_write, 10,000 frames back", f"{took:.0f} ms")
        travels(subject, game)
        game.execute(f"{IMPORT} pause = import('history.recorder').pause start = mcp.snapshot()")
        frames = 3000 if kind == "mgba" else 600
        waits = {"local go_on = print": [], "local go_on = pause()": list[float]()}
        for before in [*waits] * 7:
            game.execute("mcp.restore(start)")
            waits[before].append(_ms(game, f"{before} mcp.wait({frames}) go_on(false)"))
        recorded, plain = map(min, waits.values())
        report(subject, "a wait, of its speed with no history", f"{plain / recorded:.0%}")


def memory(rom: Path, calls: int = 100_000) -> None:
    with emulua.launch(rom, private=True) as game:
        process, sizes = psutil.Process(game.client.choose(None).pid), []
        for number in range(1, calls + 1):
            game.execute(f"mcp.write(0xD000, {number % 256})" + " mcp.press('B')" * (number % 2))
            if number % (calls // 10) == 0:
                sizes.append(f"{process.memory_info().rss >> 20}")
        report(rom.name, f"MiB, at each tenth of {calls:,} changing calls", " ".join(sizes))
