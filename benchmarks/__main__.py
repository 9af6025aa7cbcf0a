"""python -m benchmarks [PART...]

Mesen and BizHawk are measured if the tests' variables name them, and the peers if they are on PATH.
"""

import asyncio
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
import pytest

import emulua
from benchmarks import calls, frames, functions, history, peers, side
from benchmarks.measure import report
from tests.hosts import GAMES, HOSTS, home_at

PARTS = ["peers", "calls", "frames", "unpaced", "watches", "history", "memory", "functions", "search", "commands"]
PARTS += ["libretro", "retroarch", "pcsx2"]
#: Each with its transport and game. Mesen runs the NES, since its GBA leaves a slow machine no spare time.
SETUPS = [
    ("mgba", "socket", "gba"),
    ("mgba", "file", "gba"),
    ("mgba-window", "socket", "gb"),
    ("mesen-core", "socket", "nes"),
    ("mesen-core", "file", "nes"),
    ("bizhawk-real", "socket", "gb"),
    ("bizhawk-real", "file", "gb"),
]


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
@click.option("--only", default="", help="Only emulators whose name and transport contain this.")
@click.option("--cold", is_flag=True, help="Also time calls that come many seconds apart.")
@click.option("--rom", "roms", multiple=True, type=Path, help="More games, for the parts that take several.")
def main(parts: tuple[str, ...], only: str, cold: bool, roms: tuple[Path, ...]) -> None:
    parts = parts or PARTS
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        home = home_at(folder / "home")
        os.environ["EMULUA_HOME"] = str(home.root)

        def hosts(setups: list[tuple[str, str, str]]) -> Iterator[tuple[str, Any, str]]:
            for name, transport, system in setups:
                subject = f"{name} {transport}"
                try:
                    host = HOSTS[name](home, folder / subject, f"quest.{system}", sockets=transport == "socket")
                except pytest.skip.Exception as skipped:
                    report(subject, str(skipped), "-")
                    continue
                if only in subject:
                    with host:
                        yield subject, host, transport

        if "peers" in parts:
            asyncio.run(peers.mcp_mgba(folder))
            asyncio.run(peers.mgba_live_mcp(folder))
        for subject, host, transport in hosts(SETUPS if "calls" in parts else []):
            asyncio.run(calls.on_host(subject, host, transport, cold))
            if subject == "mgba socket":
                calls.start_up()
        if "frames" in parts:
            frames.against_pyboy([GAMES / "quest.gb", GAMES / "quest.gba", *roms], folder)
        for rom in [GAMES / "quest.gb", GAMES / "quest.gba", *roms] if "unpaced" in parts else []:
            calls.unpaced(rom, folder)
        for rom in [GAMES / "quest.gb", GAMES / "quest.gba", *roms] if "watches" in parts else []:
            functions.watched(rom)
        on_gba = [(name, "socket", "gba") for name in ("mgba", "mesen-core", "bizhawk-real")]
        if "history" in parts:
            for rom in [GAMES / "quest.gb", GAMES / "quest.gba", *roms]:
                history.on_game(rom, "mgba")
            for rom in (GAMES / "quest.gb", GAMES / "quest.nes", GAMES / "quest.sfc"):
                history.on_game(rom, "libretro")
            for subject, _, _ in hosts([(name, "socket", "gb") for name in ("mesen-core", "bizhawk-real")]):
                with emulua.connect() as game:
                    history.travels(subject, game)
        if "memory" in parts:
            history.memory(GAMES / "quest.gb")
        for subject, _, _ in hosts(on_gba if "functions" in parts else []):
            functions.functions(subject, home)
        if "search" in parts:
            functions.search_growth(folder)
        if "commands" in parts:
            functions.commands(home, folder)
        if "libretro" in parts:
            asyncio.run(side.libretro(home, list(roms)))
        if "retroarch" in parts:
            asyncio.run(side.retroarch(home, folder))
        if "pcsx2" in parts:
            asyncio.run(side.pine(home, folder))


main()
