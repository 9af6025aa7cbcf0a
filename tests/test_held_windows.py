"""A held emulator still does what the person asks of its window."""

import time

import pytest

import emulua
from emulua.link.messages import Request
from tests import roms
from tests.hosts import GAMES, HOSTS, wait_for
from tests.rigs import each, rig_on
from tests.session import IMPORT, cli

mesen = pytest.mark.parametrize("name", each(["mesen-core", "mesen-standin"]))

LOOK = "return mcp.frame(), mcp.registers(), mcp.bytes(0, nil, 'wram'), heard"
LISTEN = """heard = 0
    local function hear() heard = heard + 1 end
    emu.addMemoryCallback(hear, emu.callbackType.exec, 0, 0xFFFF) mcp.on_frame(hear)"""
#: On Windows, `os.clock` cannot tell whether the window waits.
WALL_CLOCK = "os.clock = require('socket.core').gettime"


@mesen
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


@mesen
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


@mesen
@pytest.mark.parametrize("program", [roms.SAVING, roms.DOZING, roms.ASLEEP], ids=["busy", "dozing", "asleep"])
def test_breathing_all_the_time_changes_nothing(tmp_path, name, program):
    with rig_on(name, tmp_path, roms.game_boy(program)) as rig, emulua.connect(unsafe=True) as unsafe:
        unsafe.execute(IMPORT + "import('link.transport').others_were_busy = function() return true end")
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


@pytest.mark.xdist_group("rig-mesen-core")
@pytest.mark.parametrize("sockets", [True, False])
def test_a_hold_that_nobody_disturbs_leaves_a_movie_recording(home, tmp_path, sockets):
    host = HOSTS["mesen-core"](home, tmp_path, "quest.nes", sockets)
    host.precede(WALL_CLOCK if sockets else "")
    with host, emulua.connect() as game:
        host.send(f"record {tmp_path / 'run.mmo'}")
        for stop in ["mcp.wait(1)", "mcp.step(5)", "mcp.wait(40)"]:
            game.execute(f"mcp.hold() {stop}")
            time.sleep(1.6)
        game.execute("mcp.release()")
        host.send("recording")
        game.execute("mcp.hold()")
        host.do("quit")


MGBA_STOPS = ["mcp.wait(1)", "mcp.step(777)", "mcp.who_writes('health', 1)"]


@pytest.mark.xdist_group("rig-mgba-window")
@pytest.mark.parametrize("system", ["gb", "gba"])
def test_mgbas_breaths_change_nothing(home, tmp_path, system):
    with HOSTS["mgba-window"](home, tmp_path, f"quest.{system}") as host, emulua.connect() as game:
        (home.work / "s.sym").write_bytes((GAMES / f"quest.{system}.sym").read_bytes())
        game.execute("mcp.hold() mcp.symbols('s.sym') mcp.wait(30) mcp.save_state()")
        game.execute("mcp.on_frame(function() heard = heard + 1 end)")
        for stop in MGBA_STOPS:
            ends = []
            for idle in (0, 1.2):
                start = game.execute(f"mcp.wait(1) mcp.load_state() heard = 0 mcp.press('A') {stop}").frame
                time.sleep(idle)
                if idle and stop == MGBA_STOPS[1]:
                    host.do("pause")
                    wait_for(lambda: "paused" in game.send(Request("1", "")).text)
                    host.do("resume")
                end = game.execute(
                    f"""local here = mcp.registers() mcp.screenshot() local next = mcp.step().pc mcp.press("B")
                    mcp.screenshot() return here, next, mcp.bytes("health", 16), heard, mcp.frame() - {start}"""
                )
                ends.append((end.values, end.fingerprints, end.notices, end.held))
            assert ends[0] == ends[1]


@pytest.mark.xdist_group("rig-mgba-window")
@pytest.mark.parametrize("stop", MGBA_STOPS[:2])
def test_mgbas_window_resets_and_quits_in_a_hold(tmp_path, stop):
    with rig_on("mgba-window", tmp_path) as rig:
        rig.boot().snippet_saves(7)
        rig.run(f"mcp.write({roms.BOOTED}, 1) {stop}")
        rig.host.do("reset")
        assert "the person changed the held game" in wait_for(lambda: rig.run("1").notices)[0]
        rig.boot().run(stop)
        rig.host.do("quit")
        assert rig.host.battery_file().read_bytes()[0] == 7
