"""A host with a game on it and a client, for tests that act as the person too."""

import json
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import pytest

import emulua
from emulua.link.messages import Request
from tests import roms
from tests.hosts import HOSTS, home_at, wait_for
from tests.hosts.side import ALL_HOSTS
from tests.session import cli

WINDOWS = [name for name, host in HOSTS.items() if not host.windowless]

#: `save()` gives a state by the emulator's own API, and `load(state)` loads it; `poke(at, byte)` writes battery
#: memory, and `burn(at, byte)` the ROM.
NATIVE = {
    "mgba": """
        native = { save = function() return emu:saveStateBuffer() end, load = function(s) emu:loadStateBuffer(s) end,
          poke = function(at, byte) emu:write8(0xA000 + at, byte) end,
          burn = function(at, byte) emu.memory.cart0:write8(at, byte) end }""",
    "mesen": """
        native = { save = function() mcp.step() return emu.createSavestate() end,
          load = function(s) mcp.step() emu.loadSavestate(s) end,
          poke = function(at, byte) emu.write(0xA000 + at, byte, emu.memType.gameboyDebug) end,
          burn = function(at, byte) emu.write(at, byte, emu.memType.gbPrgRom) end }""",
    "bizhawk": """
        native = { save = memorysavestate.savecorestate, load = memorysavestate.loadcorestate,
          poke = function(at, byte) memory.write_u8(at, byte, "CartRAM") end,
          burn = function(at, byte) memory.write_u8(at, byte, "ROM") end }""",
}
NATIVE["libretro"] = NATIVE["retroarch"] = """
    native = { save = mcp.save_state, load = function() mcp.load_state{save = "restore"} end,
      poke = function(at, byte) mcp.write(at, byte, "u8", "sram") end,
      burn = function(at, byte) mcp.patch(at, byte, "rom") end }"""


def each(names):
    """Parameters that keep each host's tests in one worker."""
    return [pytest.param(name, marks=pytest.mark.xdist_group(f"rig-{name}")) for name in names]


class Rig:
    """For the program `roms.SAVING`."""

    def __init__(self, home, game, host=None):
        self.home, self.game, self.host = home, game, host

    def run(self, code, **options):
        return self.game.execute(code, **options)

    def attempt(self, code, timeout_ms=10_000):
        return self.game.send(Request(code, "attempt", timeout_ms))

    def boot(self):
        self.run(f"mcp.hold() assert(mcp.wait_until(function() return mcp.read({roms.BOOTED}) == 100 end)) mcp.wait(3)")
        self.run(NATIVE[self.run("mcp.info().emulator").value])
        return self

    def saved(self):
        return self.run("mcp.read(0, 'u8', 'sram')").value

    def snippet_saves(self, value):
        self.run(f"mcp.write({roms.NEXT_SAVE}, {value}) mcp.write({roms.COUNTDOWN}, 2) mcp.wait(3)")

    def person_saves(self, value, then="mcp.hold()"):
        """The game saves while it runs freely, and is then held again."""
        self.run(f"mcp.write({roms.NEXT_SAVE}, {value}) mcp.write({roms.COUNTDOWN}, 3) mcp.release()")
        wait_for(lambda: self.saved() == value)
        self.run(then)

    def copies(self):
        """By the first byte of each, its row in `emulua saves`."""
        rows = map(json.loads, cli(self.home, "saves", "--json").stdout.splitlines())
        return {Path(row["file"]).read_bytes()[0]: row for row in rows}


@contextmanager
def at_home(folder):
    home = home_at(folder / "home")
    with mock.patch.dict("os.environ", EMULUA_HOME=str(home.root)):
        yield home


@contextmanager
def rig_on(name, folder, rom=None, prelude=None, system="gb"):
    with at_home(folder) as home:
        host = ALL_HOSTS[name](home, folder / "host", f"quest.{system.replace('gbc', 'gb')}")
        host.rom = host.rom.with_suffix(f".{system}")
        host.rom.write_bytes(rom or roms.game_boy(roms.SAVING))
        with host.precede(prelude) if prelude else host, emulua.connect() as game:
            yield Rig(home, game, host)
