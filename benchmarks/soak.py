"""python -m benchmarks.soak [HOST]

Three MCP servers share one emulator, on both transports, and are killed at random. Each call adds one to a
counter inside the emulator and notes its own number there; afterwards the two sides' accounts must agree.
"""

import asyncio
import os
import random
import sys
import tempfile
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

import click
import psutil
from mcp import MCPError

import emulua
from benchmarks.measure import EMULUA, serving
from emulua.link.cards import Cards
from tests.hosts import home_at
from tests.hosts.side import ALL_HOSTS

_SET_UP = """
    mcp.wait_until(function() return mcp.read(0xC0A4, "u16") == 1000 end) mcp.wait(9)
    mcp.press("Start") mcp.save_state("older") mcp.press("A") mcp.press("Start") mcp.wait(60)
    count, notes = 0, io.open("notes", "w")
    function note(number) count = count + 1 notes:write(number, "\\n") end
    return mcp.bytes(0, nil, "sram")
"""
#: What a call does besides counting, and how often.
_EXTRAS = {
    "": 960,
    "mcp.hold()": 10,
    "mcp.release()": 4,
    "mcp.wait(1)": 10,
    "print(('x'):rep(20000))": 10,
    "mcp.load_state('older', {save = 'keep'})": 2,
    "mcp.write(0xD000, 1)": 10,
    "mcp.write(0xD000, 2) mcp.undo(1, {save = 'keep'})": 4,
    "mcp.on_frame(function() end, 'idle')": 4,
}


class Soak:
    def __init__(self, host: Any, calls: int, kills: int) -> None:
        self.host, self.calls = host, calls
        self.chance = random.Random(1)
        self.kill_at = set(self.chance.sample(range(calls), kills))
        self.told: dict[int, str] = {}
        self.mismatched = 0
        self.samples: list[str] = []

    def sample(self) -> None:
        process, home = psutil.Process(self.host.card().pid), self.host.home
        files = [path for name in ("run", "replies", "logs", "states") for path in (home.root / name).iterdir()]
        size = 0
        for path in files:
            with suppress(FileNotFoundError):
                size += path.lstat().st_size
        self.samples.append(
            f"after {len(self.told):6} calls: {process.memory_info().rss / 2**20:.1f} MiB, "
            f"{process.num_fds()} descriptors, {len(files)} files of {size >> 10} KiB"
        )

    async def client(self, transport: str, starting: asyncio.Lock) -> None:
        while len(self.told) < self.calls:
            await starting.acquire()  # `serving` knows its server as the one new child.
            async with serving([*EMULUA, "serve", "--transport", transport]) as server:
                starting.release()
                with suppress(MCPError):
                    while len(self.told) < self.calls:
                        await self.call(server)

    async def call(self, server: Any) -> None:
        number = len(self.told)
        self.told[number] = "killed"
        if number % (self.calls // 5) == self.calls // 5 - 1:
            self.sample()
        (extra,) = self.chance.choices(list(_EXTRAS), list(_EXTRAS.values()))
        arguments = {"code": f"note({number}) {extra} return 'call {number}'", "description": "soak"}
        if self.chance.random() < 0.03:
            arguments["timeout_ms"] = self.chance.randint(1, 3)  # Withdrawn just as it is claimed, or not.
        if number in self.kill_at:
            asyncio.get_running_loop().call_later(self.chance.random() * 0.004, _kill, server.process)
        result = await server.client.call_tool("execute_lua", arguments)
        text = result.content[0].text
        verdicts = [verdict for verdict in ("did not run", "was stopped", "outcome unknown") if f"{verdict}: " in text]
        self.told[number] = (verdicts or ["failed"])[0] if result.is_error else "ok"
        self.mismatched += not result.is_error and f"call {number}\n---" not in text

    async def run(self) -> None:
        starting = asyncio.Lock()
        await asyncio.gather(*(self.client(transport, starting) for transport in ("socket", "file", "file")))


def _kill(process: psutil.Process) -> None:
    with suppress(psutil.NoSuchProcess):
        process.kill()


@click.command(help=__doc__)
@click.argument("name", type=click.Choice(list(ALL_HOSTS)), default="mgba-window")
@click.option("--calls", default=100_000)
@click.option("--kills", default=200)
def main(name: str, calls: int, kills: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        home = home_at(Path(folder, "home"))
        os.environ["EMULUA_HOME"] = str(home.root)
        with ALL_HOSTS[name](home, Path(folder, "host")) as host, emulua.connect() as game:
            battery = game.execute(_SET_UP).value
            soak = Soak(host, calls, kills)
            asyncio.run(soak.run())
            count = game.execute("notes:close() mcp.release() mcp.wait(60) return count").value
            ran = Counter(map(int, (home.work / "notes").read_text().split()))
            Cards(home).sweep()
            faults = {
                "mismatched replies": soak.mismatched,
                "run twice": sum(times > 1 for times in ran.values()),
                'run after "did not run"': sum(soak.told[number] == "did not run" for number in ran),
                "answered but not run": sum(told == "ok" and n not in ran for n, told in soak.told.items()),
                "failed": sum(told == "failed" for told in soak.told.values()),
                "counter off by": abs(count - ran.total()),
                "emulator crashes": int(not host.alive()),
            }
            if not host.windowless:
                host.quit(game)
                faults["battery file differs"] = int(host.battery_file().read_bytes() != battery)
    print(f"{name}: {dict(Counter(soak.told.values()))}", *soak.samples, faults, sep="\n")
    sys.exit(any(faults.values()))


main()
