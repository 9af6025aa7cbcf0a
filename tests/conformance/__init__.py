"""One suite, run through the MCP client for every emulator and transport.

A test that needs an emulator's own API takes it from `NATIVE`, so that it too is written once.
"""

#: `frame(fn, label)` registers a frame callback and gives its id, `remove(id)` undoes that, and
#: `read(address)` reads a byte of the Game Boy's bus.
NATIVE = {
    "mgba": """
        native = { read = function(at) return emu:read8(at) end, log = function(s) console:log(s) end,
          frame = function(...) return callbacks:add("frame", ...) end,
          remove = function(id) callbacks:remove(id) end }""",
    "mesen": """
        native = { read = function(at) return emu.read(at, emu.memType.gameboyDebug) end, log = emu.log,
          frame = function(fn, ...) return emu.addEventCallback(fn, emu.eventType.endFrame, ...) end,
          remove = function(id) emu.removeEventCallback(id, emu.eventType.endFrame) end }""",
    "bizhawk": """
        native = { read = function(at) return memory.read_u8(at, "System Bus") end, log = console.log,
          frame = event.onframeend, remove = event.unregisterbyid }""",
}
#: These have no API of their own.
NATIVE["libretro"] = NATIVE["retroarch"] = """
    native = { read = function(at) return mcp.read(at) end, log = print, frame = mcp.on_frame, remove = mcp.clear }"""
