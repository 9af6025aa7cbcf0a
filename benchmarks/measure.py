"""Stopwatches, and the MCP client that every measured call goes through."""

import asyncio
import os
import random
import statistics
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any

import psutil
from mcp import Client, StdioServerParameters

Call = Callable[[], Awaitable[Any]]
EMULUA = [sys.executable, "-m", "emulua"]


def report(subject: str, measure: str, figure: str) -> None:
    print(f"{subject:24} {measure:50} {figure}", flush=True)


class Server:
    def __init__(self, client: Client, process: psutil.Process) -> None:
        self.client, self.process = client, process

    async def tool(self, name: str, **arguments: Any) -> str:
        result = await self.client.call_tool(name, arguments)
        text: str = result.content[0].text
        if result.is_error:
            raise RuntimeError(text)
        return text

    async def lua(self, code: str, **arguments: Any) -> str:
        return await self.tool("execute_lua", code=code, description="benchmark", **arguments)

    async def tools_bytes(self) -> int:
        listed = await self.client.list_tools()
        return len(listed.model_dump_json(by_alias=True, exclude_unset=True).encode())


@asynccontextmanager
async def serving(command: list[str], **env: str) -> AsyncIterator[Server]:
    before = set(psutil.Process().children())
    parameters = StdioServerParameters(command=command[0], args=command[1:], env=os.environ | env)
    async with Client(parameters, mode="legacy") as client:
        (process,) = set(psutil.Process().children()) - before
        yield Server(client, process)


async def median_ms(call: Call, count: int, gap: float = 0) -> float:
    """With a gap, each call comes at a random point of the emulator's frame."""
    times, chance = [], random.Random(1)
    await call()
    for _ in range(count):
        if gap:
            await asyncio.sleep(gap + chance.random() / 30)
        began = time.perf_counter()
        await call()
        times.append(time.perf_counter() - began)
    return statistics.median(times) * 1000


async def back_to_back(call: Call, frames: Callable[[], Awaitable[int]], seconds: float = 15) -> str:
    """Calls a second, and the game's frame rate meanwhile, by the game's own counter."""
    first, began, calls = await frames(), time.perf_counter(), 0
    while time.perf_counter() - began < seconds:
        await call()
        calls += 1
    last, elapsed = await frames(), time.perf_counter() - began
    return f"{calls / elapsed:.0f} a second, at {(last - first) % 65536 / elapsed:.1f} fps"


async def cpu_percent(processes: list[psutil.Process], seconds: float = 4) -> float:
    def used() -> float:
        return sum(sum(process.cpu_times()[:2]) for process in processes)

    before = used()
    await asyncio.sleep(seconds)
    return (used() - before) / seconds * 100
