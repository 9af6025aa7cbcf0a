"""The tools as a model sees them. Every byte here is paid for in each of its turns."""

from typing import Any, Literal

from mcp import types
from pydantic import BaseModel, ConfigDict, Field
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import core_schema

_WHICH = Field(None, description="id or kind; by default the one last launched or used")


class _Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid")


class ExecuteLua(_Arguments):
    code: str
    description: str = Field(description="one line for the person's log")
    timeout_ms: int = 10_000
    emulator: str | None = _WHICH


class ClearCallbacks(_Arguments):
    label: str | None = None
    emulator: str | None = _WHICH


class Emulators(_Arguments):
    action: Literal["list", "launch", "reload", "attach", "stop"] = "list"
    rom: str | None = Field(None, description="path of a ROM or zip")
    emulator: str | None = Field(None, description="an id, or mesen, mgba, bizhawk, libretro, retroarch or pcsx2")
    port: int | None = None


ARGUMENTS: dict[str, type[_Arguments]] = {
    "execute_lua": ExecuteLua,
    "clear_callbacks": ClearCallbacks,
    "emulators": Emulators,
}

# Claude Code cuts a description at 2 KB.
_EXECUTE_LUA = """\
Run Lua 5.4 inside the connected emulator. Gives printed lines, returned values and pictures. Globals last. \
A snippet can wait across frames, so play, read and look in one call. The game runs on between calls unless held. \
In a window, 60 frames take a second.
The native API is there, and `mcp` (trailing arguments are optional):
wait(frames) wait_until(fn,max) frame() hold() release() reset()
press("A" or {"A","Right"},frames) play("Right*10 Right+A*2 .*5") screenshot() record("x.gif",action) \
save_state(name) load_state(name) s=snapshot() restore(s); an action is frames or a fn
undo(n) redo(n) (whole calls) rewind(frames) last_write(addr) (who wrote it, after the fact)
read(addr,type) write(addr,value,type) bytes(addr,len) hexdump(addr,len) regions() registers(); type is "u8", \
"s16","u16be","bcd8"...; addr is on the CPU bus, or "09:7450", "rom:0x8009", a symbol or any hit
s=search{value=100,type="u8"} (value if known); s:filter("decreased",by) (or increased, changed, unchanged, \
equals); s:addresses()
who_writes(addr,action) who_reads (hits have callers) run_until(addr or {write=addr,when=fn},action) \
step(n or "over" or "out") trace(n) backtrace() disassemble(addr,n) references(addr) call(addr,{a=1}) \
profile(action) coverage(action)
sprites() tiles(addr or sprites,n) tilemap(layer) palette() what_draws(x,y) (with ROM offsets)
find("A9 ?? 8D") find_text(word) decode(addr,tbl) encode(text,tbl) free_space(len,near)
freeze(addr,value) cheat(code) cheat_code(addr,value) patch(addr,mcp.hex("EA EA")) patches() apply_patch(file) \
export_patch("x.bps") export_rom(name)
symbols(file) label(addr,name,note) labels() states() files() on_frame(fn,label) spawn(fn,label) callbacks() \
save(name,bytes) load(name) info()
mcp.help(name) explains each, with examples; mcp.help("native") covers the emulator's API.
Example: s=mcp.search() mcp.press("A") mcp.wait(30) mcp.screenshot() return s:filter("decreased")
A person's game may be in progress: undo what goes wrong."""

_CLEAR_CALLBACKS = "Remove the callbacks, freezes and spawned work left running: by label, or all."
_EMULATORS = (
    "List connected emulators, launch one on a ROM, reload its new build, attach to the person's running retroarch "
    "or pcsx2, or stop what emulua started. All but bizhawk launch without a window, held at power-on."
)


class _Terse(GenerateJsonSchema):
    """Leaves out titles, and that an optional argument may also be null."""

    def field_title_should_be_set(self, schema: object) -> bool:
        return False

    def nullable_schema(self, schema: core_schema.NullableSchema) -> dict[str, Any]:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> dict[str, Any]:
        return {key: value for key, value in super().default_schema(schema).items() if value is not None}


def _tool(name: str, description: str, hints: types.ToolAnnotations) -> types.Tool:
    schema = ARGUMENTS[name].model_json_schema(schema_generator=_Terse)
    del schema["title"]
    return types.Tool(name=name, description=description, input_schema=schema, annotations=hints)


def listing(unsafe: bool) -> list[types.Tool]:
    """Each tool can destroy something: memory, callbacks, a running game. Only `unsafe` Lua reaches past the game."""
    hints = types.ToolAnnotations
    return [
        _tool("execute_lua", _EXECUTE_LUA, hints(destructive_hint=True, open_world_hint=unsafe)),
        _tool(
            "clear_callbacks",
            _CLEAR_CALLBACKS,
            hints(destructive_hint=True, idempotent_hint=True, open_world_hint=False),
        ),
        _tool("emulators", _EMULATORS, hints(destructive_hint=True, open_world_hint=False)),
    ]
