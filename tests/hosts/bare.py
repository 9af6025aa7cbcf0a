"""An emulator that has only memory, behind the smallest adapter there can be.

Usage: bare.py bridges/NAME.lua FILE, where the file's suffix names the system, and its content is the ROM.
"""

import sys
import time
from pathlib import Path

from lupa.lua54 import LuaRuntime

MEMORIES = {
    "gen": {"68K RAM": 0x10000, "MD CART": None},
    "psx": {"MainRAM": 0x200000, "DCache": 0x400},
    "ps2": {"EE RAM": 0x2000000},
    "n64": {"RDRAM": 0x1000},
    "sms": {"Main RAM": 0x400},
}
ADAPTER = """
    local folder, system, sizes, read, write = ...
    local bridge, memories = loadfile(folder .. "emulua/boot.lua")(folder)("core.bridge"), {}
    for name, size in pairs(sizes) do memories[name] = { handle = name, size = size, is_rom = name == "MD CART" } end
    bridge.start({ kind = "bare", name = "Bare", version = "1", log = function(lines) print(table.unpack(lines)) end,
      read = read, write = write, game_id = function() return true end,
      game = function() return { system = system, rom = "bare", rom_hash = "0", memories = memories } end })
    return function() bridge.frame() bridge.serve() end
"""


def main():
    script, rom = map(Path, sys.argv[1:])
    system = rom.suffix[1:]
    memories = {name.encode(): bytearray(size or rom.read_bytes()) for name, size in MEMORIES[system].items()}

    def read(name, offset, length):
        return bytes(memories[name][offset : offset + length])

    def write(name, offset, data):
        memories[name][offset : offset + len(data)] = data

    lua = LuaRuntime(encoding=None)
    sizes = lua.table_from({name: len(memory) for name, memory in memories.items()})
    tick = lua.execute(ADAPTER, bytes(script.parent) + b"/", system.upper().encode(), sizes, read, write)
    while True:
        tick()
        time.sleep(0.01)


if __name__ == "__main__":
    main()
