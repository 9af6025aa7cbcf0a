"""A held Mesen still does what the person asks of its window."""

import time

import pytest

from tests import roms
from tests.hosts import wait_for
from tests.rigs import each, rig_on
from tests.session import cli

pytestmark = pytest.mark.parametrize("name", each(["mesen-core", "mesen-standin"]))

LOOK = "return mcp.frame(), mcp.registers(), mcp.bytes(0, nil, 'wram'), heard"
LISTEN = """heard = 0
    local function hear() heard = heard + 1 end
    emu.addMemoryCallback(hear, emu.callbackType.exec, 0, 0xFFFF) mcp.on_frame(hear)"""
#: On Windows, `os.clock` cannot tell whether the window waits, so a hold breathes all the time.
WALL_CLOCK = "os.clock = require('socket.core').gettime"


@pytest.mark.parametrize("where", ["mcp.wait(1)", "mcp.step(3)"])
@pytest.mark.parametrize("action", ["unload", "quit"])
def test_stopping_the_script_and_quitting(tmp_path, name, action, where):
    with rig_on(name, tmp_path) as rig:
        rig.boot().snippet_saves(7)
        rig.run(where)
        rig.host.do(action)  # It gives up after 30 s, and a hold would last two minutes.
        if action == "unload":
            rig.host.do("quit")
        assert rig.host.battery_file().read_bytes()[0] == 7


def test_a_pause_leaves_the_hold_as_it_was(tmp_path, name):
    with rig_on(name, tmp_path) as rig:
        rig.boot().run("mcp.step(3)" + LISTEN)
        before = rig.run(LOOK).values
        rig.host.do("pause")
        wait_for(lambda: rig.host.card().asleep == "paused")
        assert "is paused" in rig.attempt("1").text
        rig.host.do("resume")
        wait_for(lambda: not rig.host.card().asleep)
        after = rig.run(LOOK)
        assert (after.values, after.held, after.notices) == (before, True, [])


@pytest.mark.parametrize("program", [roms.SAVING, roms.DOZING, roms.ASLEEP], ids=["busy", "dozing", "asleep"])
def test_breathing_all_the_time_changes_nothing(tmp_path, name, program):
    with rig_on(name, tmp_path, roms.game_boy(program), prelude=WALL_CLOCK) as rig:
        rig.run("mcp.wait(120)")
        first = rig.run("mcp.hold() mcp.wait(3) mcp.screenshot()")
        time.sleep(0.6)  # The first breath leaves the end of the frame for the next instruction.
        rig.run(LISTEN)
        before = rig.run(LOOK).values
        time.sleep(1)
        after = rig.run("mcp.screenshot()" + LOOK)
        assert (after.values, after.notices, after.fingerprints) == (before, [], first.fingerprints)
        if program != roms.ASLEEP:
            assert before[0] == first.frame
            last = rig.run("mcp.wait(2) return mcp.registers(), mcp.read(0xC0A2), mcp.read(0xC000)").seq
            assert cli(rig.home, "replay", f"{first.seq}-{last}", "--check").returncode == 0
