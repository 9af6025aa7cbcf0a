"""The tools as a model sees them. Every byte here is paid for in each of its turns."""

from typing import Literal

from mcp import types
from pydantic import BaseModel, ConfigDict


class _Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid")

    emulator: str | None = None


class ExecuteLua(_Arguments):
    code: str
    description: str
    timeout_ms: int = 10_000


class ClearCallbacks(_Arguments):
    label: str | None = None


class Emulators(_Arguments):
    action: Literal["list", "launch", "stop"] = "list"
    rom: str | None = None


ARGUMENTS: dict[str, type[_Arguments]] = {
    "execute_lua": ExecuteLua,
    "clear_callbacks": ClearCallbacks,
    "emulators": Emulators,
}

# Claude Code cuts a description at 2 KB.
_EXECUTE_LUA = """\
Run Lua 5.4 inside the connected emulator (Mesen 2, mGBA or BizHawk). Gives printed lines, returned values \
and screenshots. Globals last between calls. A snippet can wait across frames, so play, read and look in one \
call. The game keeps running between calls unless held. In a window, 60 frames take a second: raise \
timeout_ms for long waits.
The emulator's native API is there, and `mcp`, the same everywhere (trailing arguments are optional):
wait(frames) wait_until(fn,max) frame() hold() release() reset()
press("A" or {"A","Right"},frames,port) screenshot() save_state(name) load_state(name)
read(addr,type,region) write(addr,value,type,region) bytes(addr,len,region) hexdump(addr,len) regions() \
registers(); type is "u8" by default, or "s16","u32","u16be","bcd8"...; with no region, addr is on the CPU bus
s=search{value=100,type="u8"} (value if known); s:filter("decreased",by) (or increased, changed, unchanged, \
equals); s:addresses(); returning s shows its hits
who_writes(addr,frames or fn) who_reads run_until(addr,frames or fn) step(n) trace(n) disassemble(addr,n) \
coverage(fn)
find("A9 ?? 8D") find_text(word) decode(addr,tbl) symbols(file)
freeze(addr,value) patch(addr,bytes) export_patch(name)
on_frame(fn,label) spawn(fn,label) (background; runs only while the game does) callbacks() \
save(name,bytes) load(name) info()
mcp.help(topic) explains any of these; mcp.help("native") covers the emulator's own API.
Example: s=mcp.search() mcp.press("A") mcp.wait(30) mcp.screenshot() return s:filter("decreased")
A person's game may be in progress: save_state before you experiment."""

_STRING = {"type": "string"}
_EMULATOR = _STRING | {"description": "id or kind; by default the one last launched or used"}

TOOLS = [
    types.Tool(
        name="execute_lua",
        description=_EXECUTE_LUA,
        input_schema={
            "type": "object",
            "properties": {
                "code": _STRING,
                "description": _STRING | {"description": "one line for the person's log"},
                "timeout_ms": {"type": "integer", "default": 10_000},
                "emulator": _EMULATOR,
            },
            "required": ["code", "description"],
        },
    ),
    types.Tool(
        name="clear_callbacks",
        description="Remove the callbacks, freezes and spawned work left running: by label, or all.",
        input_schema={"type": "object", "properties": {"label": _STRING, "emulator": _EMULATOR}},
    ),
    types.Tool(
        name="emulators",
        description=(
            "List connected emulators, launch one on a ROM, or stop one that emulua launched. Game Boy and "
            "GBA games launch in a windowless mGBA, held at power-on."
        ),
        input_schema={
            "type": "object",
            "properties": {
                "action": _STRING | {"enum": ["list", "launch", "stop"]},
                "rom": _STRING | {"description": "path of a ROM or zip"},
                "emulator": _STRING | {"description": "an id, or mesen, mgba or bizhawk"},
            },
            "required": ["action"],
        },
    ),
]
