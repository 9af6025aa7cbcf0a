"""A seeded walk through calls, undos, redos and rewinds. Wherever it has been, a fresh run must be the same."""

import hashlib
import os
import random
from dataclasses import dataclass, field
from itertools import groupby, pairwise

import pytest

from tests.session import cli

LOOK = """
    mcp.screenshot()
    for _, region in ipairs(mcp.regions()) do
      local sum, bytes = 0, mcp.bytes(0, region.name == "rom" and 0x800 or nil, region.name)
      for at = 1, #bytes - 7, 8 do sum = sum * 1000003 + string.unpack("<i8", bytes, at) end
      if bytes:find("[^\\255]") then print(region.name, sum) end -- A GBA shows its save memory once it has used it.
    end
    print("variables", table.concat({ mcp.bytes("health", 16):byte(1, -1) }, " "))
    print("callbacks", #mcp.callbacks())
"""
START = 'mcp.clear() mcp.unpatch("all") mcp.load_state("booted", {save = "restore"}) mcp.wait(2)'

#: `write(place, byte)` goes through the native API. `meddle()` has a callback change things in the middle of frames.
NATIVE = {
    "mgba": """
        function write(place, byte) emu:write8(place.address, byte) end
        function meddle()
          callbacks:add("keysRead", function() mcp.write("coins", mcp.read("frames") % 10) end, "meddle")
        end""",
    "mesen": """
        local bus = ({ GB = "gameboy" })[mcp.info().system] or mcp.info().system:lower()
        function write(place, byte) emu.write(place.address, byte, emu.memType[bus .. "Debug"]) end
        function meddle()
          emu.addEventCallback(function() emu.setInput({ left = mcp.read("frames") % 3 == 0 }, 0) end,
            emu.eventType.inputPolled, "meddle")
          emu.addMemoryCallback(function(_, value) return value | 1 end, emu.callbackType.write, roll.address, "meddle")
          emu.addMemoryCallback(function() mcp.write("coins", mcp.read("frames") % 10) end, emu.callbackType.exec,
            mcp.disassemble("read_pad", 1)[1].address, "meddle")
        end""",
    "bizhawk": """
        function write(place, byte) memory.write_u8(place.address, byte, "System Bus") end
        function meddle()
          event.onframestart(function()
            mcp.write("coins", mcp.read("frames") % 10)
            if mcp.read("frames") % 3 == 0 then joypad.set({ Left = true, ["P1 Left"] = true }) end
          end, "meddle")
        end""",
    "libretro": """
        function write(place, byte) mcp.write(place.address, byte) end
        function meddle() mcp.on_frame(function() mcp.write("coins", mcp.read("frames") % 10) end, "meddle") end""",
}
PLACES = """
    local health = ({ GB = 0xC0A2, NES = 0xA2, SNES = 0x7E00A2, GBA = 0x020000A2 })[mcp.info().system]
    score, roll = { address = health + 2 }, { address = health + 10 }
"""


@dataclass(frozen=True)
class Step:
    code: str
    frames: int = 0


def random_steps(chance, can_stop, can_patch):
    byte = chance.randrange(256)
    if chance.random() < 0.45:
        buttons = chance.choice([".", "A", "B", "Right", "Left+A", "Select", "Up", "Start"])
        return [Step(f'mcp.play("{buttons}")', 1)] * chance.choice([1, 1, 2, 3, 7, 20])
    choices = [
        f'mcp.write("health", {byte})',
        f"write(score, {byte})",
        f'mcp.freeze("health", {byte})',
        'mcp.clear("copy") mcp.on_frame(function() mcp.write("score", mcp.read("rng")) end, "copy")',
        'mcp.clear("meddle") meddle()',
        "mcp.clear()",
        'mcp.load_state("booted", {save = "restore"})',
        *[f'mcp.patch({0x700 + byte}, {byte}, "rom")', 'mcp.unpatch("all")'] * can_patch,
        *['mcp.run_until("read_pad")', 'mcp.run_until{write = "rng"}'] * can_stop,
    ]
    # Each has a write, so that it is a change whatever there is to clear.
    return [Step(f'{chance.choice(choices)} mcp.write("x", {byte % 100})')]


@dataclass
class Walk:
    lua: object
    #: At a stop, its picture is blended with that of the frame which it drew before, wherever that was.
    blends: bool
    path: tuple = ()
    before: list = field(default_factory=list)
    undone: list = field(default_factory=list)
    seen: list = field(default_factory=list)
    log: list = field(default_factory=list)

    def run(self, code, told=None):
        self.log.append(told or code)
        return self.lua.call(code, timeout_ms=60_000)

    def look(self, path):
        answer = self.lua.call(LOOK)
        assert not answer.failed, answer
        moves = [step.code for step in path if step.frames or "run_until" in step.code]
        blended = self.blends and moves and "run_until" in moves[-1]
        picture = "blended" if blended else hashlib.sha256(answer.pictures[0].tobytes()).hexdigest()[:8]
        return {*answer.text.splitlines(), f"picture {picture}"}

    def changed(self, path):
        self.before.append(self.path)
        self.path, self.undone = path, []

    def call(self, steps, fails):
        code = " ".join(f"{step.code} marks[#marks + 1] = mcp.frame()" for step in steps)
        told = " ".join(f"{step.code} (x{len(list(same))})" for step, same in groupby(steps))
        answer = self.run(f"marks = {{ mcp.frame() }} {code}" + " error('on purpose')" * fails, told)
        assert answer.failed == fails, answer
        marks = [int(mark) for mark in self.lua.ok("table.concat(marks, ' ')").split()]
        timed = (Step(step.code, end - start) for step, (start, end) in zip(steps, pairwise(marks), strict=True))
        self.changed((*self.path, *timed))

    def travel(self, code):
        answer = self.run(code)
        assert not answer.failed, "\n".join([*self.log, answer.whole])

    def undo(self, count):
        self.travel(f"mcp.undo({count})")
        for _ in range(count):
            self.undone.append(self.path)
            self.path = self.before.pop()

    def redo(self, count):
        self.travel(f"mcp.redo({count})")
        for _ in range(count):
            self.before.append(self.path)
            self.path = self.undone.pop()

    def rewind(self, cut):
        self.travel(f"mcp.rewind({sum(step.frames for step in self.path[cut:])})")
        self.changed(self.path[:cut])

    def take_step(self, chance, **abilities):
        cuts = [index for index, step in enumerate(self.path) if step.frames]
        roll = chance.random()
        if roll < 0.2 and self.before:
            self.undo(chance.randint(1, min(3, len(self.before))))
        elif roll < 0.5 and self.undone:
            self.redo(chance.randint(1, len(self.undone)))
        elif 0.5 <= roll < 0.62 and cuts:
            self.rewind(chance.choice(cuts[-25:]))
        elif 0.62 <= roll < 0.68:
            self.travel(f"mcp.last_write('{chance.choice(['health', 'x', 'score'])}')")
        else:
            steps = [step for _ in range(chance.randint(1, 3)) for step in random_steps(chance, **abilities)]
            self.call(steps, fails=chance.random() < 0.15)
        self.seen.append((self.path, self.look(self.path), len(self.log)))

    def compare_with_fresh_runs(self):
        at = None
        for path, look, logged in sorted(self.seen, key=lambda seen: [step.code for step in seen[0]]):
            if at is None or path[: len(at)] != at:
                self.lua.ok(START)
                at = ()
            self.lua.ok(" ".join(step.code for step in path[len(at) :]) or "return", timeout_ms=60_000)
            at = path
            fresh = self.look(path)
            assert fresh == look, "\n".join([*self.log[:logged], f"gave {look - fresh}, not {fresh - look}"])


@pytest.mark.only(*NATIVE)
@pytest.mark.systems("gb", "gba", "nes", "sfc")
def test_a_walk_through_history_is_where_a_fresh_run_is(lua, host):
    lua.ok(PLACES + NATIVE[host.kind])
    can = lua.ok("local can = mcp.info().capabilities return can.step, can.patches").split()
    abilities = {"can_stop": can[0] == "true", "can_patch": can[1] == "true"}
    first_seed = int(os.environ.get("EMULUA_TEST_SEED", 1))
    for seed in range(first_seed, first_seed + (2 if host.windowless else 1)):
        lua.ok("mcp.release() mcp.hold()")  # A checkpoint of its own, for the replay.
        first = lua.call(PLACES + NATIVE[host.kind] + " " + START).counts["seq"]
        walk, chance = Walk(lua, host.kind == "mesen"), random.Random(f"{seed} {host.rom.suffix}")
        for _ in range(40 if host.windowless else 25):
            walk.take_step(chance, **abilities)
        last = lua.call("return").counts["seq"]
        walk.compare_with_fresh_runs()
        lua.ok('mcp.clear() mcp.unpatch("all") mcp.wait(1)')
    checked = cli(lua.home, "replay", f"{first}-{last}", "--check")
    assert checked.returncode == 0, checked.stdout + checked.stderr
    assert "left out" not in checked.stderr
