"""Watching the CPU answers from any frame, keeps its deadline, and loses a bounded amount of memory."""

from itertools import product

import psutil
import pytest

import emulua
from emulua.link.messages import Request
from tests import roms
from tests.hosts import GAMES, HOSTS, not_on_windows
from tests.rigs import at_home, each, rig_on
from tests.session import IMPORT

STEPPERS = [name for name, host in HOSTS.items() if host.kind == "mgba"]
#: Hides the embedded host's own watchpoints, so that the bridge steps as it does in a window.
AS_IN_A_WINDOW = "emulua_watch = nil"
PROGRAMS = {"polling": roms.POLLING, "halting": roms.HALTING, "napping": roms.NAPPING}


@pytest.mark.parametrize("program", PROGRAMS)
@pytest.mark.parametrize("name", each(HOSTS))
def test_watches_answer_from_any_frame(tmp_path, name, program):
    with rig_on(name, tmp_path, roms.game_boy(PROGRAMS[program])) as rig:
        rig.run("mcp.hold() mcp.wait(100)")
        rounds = 200 if name in STEPPERS or not name.endswith("standin") else 20
        for _ in range(0, rounds, 10):
            answers = rig.run(
                """local found = {}
                for round = 1, 10 do
                  mcp.wait(1)
                  local start, writers = mcp.frame(), mcp.who_writes(0xC0A2, 2)
                  found[round] = {#writers, writers[1].code, mcp.run_until(0x3FFE, 1), mcp.frame() - start}
                end
                return found""",
                timeout_ms=60_000,
            )
            assert answers.value == [[1, "inc [hl]", False, 3]] * 10


@pytest.mark.parametrize("frames", [30, 131, 232])
@pytest.mark.parametrize("program", [*PROGRAMS.values(), roms.DOZING], ids=[*PROGRAMS, "dozing"])
@not_on_windows
def test_a_watched_game_runs_as_an_unwatched_one(tmp_path, program, frames):
    ends, look = [], "return mcp.read(0xC0A2), mcp.registers(), emu:currentFrame()"
    watches = product(("mcp.who_writes(0xC000, 20)", "mcp.run_until(0x3FFE, 20)"), (None, AS_IN_A_WINDOW))
    for action, prelude in [("mcp.wait(20)", None), *watches]:
        with rig_on("mgba", tmp_path / str(len(ends)), roms.game_boy(program), prelude) as rig:
            ends.append(rig.run(f"mcp.wait({frames}) {action} mcp.wait(1) {look}").values)
    assert ends == ends[:1] * 5


@not_on_windows
def test_watching_video_and_save_memory_changes_nothing(home):
    """The bridge reads those through states, here in the middle of an instruction."""
    ends, play = [], "function() for _ = 1, 5 do mcp.press('Start') mcp.press('A') end end"
    for action in (f"({play})()", f"mcp.who_writes(0x9800, {play}, 1024)", f"mcp.who_writes(0xA000, {play}, 4)"):
        with emulua.launch(GAMES / "quest.gb", private=True) as game:
            ends.append(game.execute(f"mcp.wait(30); {action} return emu:saveStateBuffer(0)").value)
    assert ends == ends[:1] * 3


@pytest.mark.parametrize("game", ["quest.gba", "relay.gba", "relay.gb"])
@not_on_windows
def test_the_embedded_hosts_own_loop_runs_as_the_librarys(home, game):
    ends = []
    for start in ("", "mcp.coverage()"):  # Until then, only a call's first frames are stepped.
        with emulua.launch(GAMES / game, private=True) as emulator:
            play = "mcp.wait(200) mcp.press('Start') mcp.press('Select') mcp.wait(99)"
            ends.append(emulator.execute(f"{start} {play} return emu:saveStateBuffer(0)").value)
    assert ends[0] == ends[1]


@pytest.mark.parametrize("system", ["gb", "gba"])
@not_on_windows
def test_a_step_after_a_watch_is_one_instruction(home, system):
    ends = []
    for action in ("mcp.wait(1)", "mcp.run_until(0x3FFE, 1)"):
        with emulua.launch(GAMES / f"quest.{system}", private=True) as game:
            ends.append(game.execute(f"mcp.wait(30) {action} return mcp.step().registers").value)
    assert ends[0] == ends[1]


@pytest.mark.parametrize("system", ["gb", "gba"])
@pytest.mark.parametrize("name", each(STEPPERS))
def test_a_cpu_that_never_wakes(tmp_path, name, system):
    with at_home(tmp_path) as home:
        host = HOSTS[name](home, tmp_path / "host", f"quest.{system}")
        host.rom.write_bytes(roms.game_boy(roms.ASLEEP) if system == "gb" else roms.asleep_gba())
        with host, emulua.connect() as game:
            health = 0xC0A2 if system == "gb" else 0x020000A2
            before = game.execute("mcp.hold() mcp.wait(5) return mcp.registers()").value
            for _ in range(3):
                assert game.execute(f"mcp.who_writes({health}, 5), (mcp.run_until(0x3FFE, 5))").values == ([], False)
            assert game.execute("mcp.registers()").value == before
            # The emulator's own loop has the game again: a window closes, and a launched one keeps its pace.
            start = game.execute("mcp.release()").frame
            if host.windowless:
                assert (
                    game.execute(
                        "local stop = os.time() + 2 mcp.wait_until(function() return os.time() >= stop end, 1e6)"
                    ).frame
                    < start + 200
                )
            else:
                host.do("quit")


@pytest.mark.parametrize("name", each(HOSTS))
def test_a_watch_that_is_stopped_gives_its_hits_so_far(tmp_path, name):
    with rig_on(name, tmp_path, roms.game_boy(roms.POLLING)) as rig:
        rig.run("mcp.hold() mcp.run_until(0x15E, 600)")
        stopped = rig.attempt("mcp.who_writes(0xC0A2, 1e9)", timeout_ms=1500)
        assert stopped.outcome == "stopped"
        assert stopped.output.startswith("hits so far: {{address = 0xC0A2, bank = 0, count = ")
        assert "pc = 0x015E" in stopped.output


def test_the_deadline_holds_when_frames_stop(tmp_path):
    program = roms.game_boy(roms.POLLING)
    with rig_on("mgba", tmp_path, program, AS_IN_A_WINDOW) as rig, emulua.connect(unsafe=True) as unsafe:
        unsafe.execute(IMPORT + "mcp.wait(30) import('emulators.mgba.states').settle = function() end")
        for _ in range(12):
            stopped = rig.attempt("mcp.wait(1) mcp.who_writes(0xC0A2, 1e9)", timeout_ms=100)
            assert stopped.outcome == "stopped", stopped.text


def grown_mib(host, action):
    process = psutil.Process(host.process.pid)
    before = process.memory_info().rss
    return action(), (process.memory_info().rss - before) / 2**20


@pytest.mark.parametrize("name", each(["mgba-0.11"]))
def test_the_watchpoints_that_0_11_gives_scripts(home, tmp_path, name):
    with HOSTS[name](home, tmp_path, "relay.gba").precede(AS_IN_A_WINDOW), emulua.connect() as game:
        (hit,) = game.execute("mcp.wait(10) return mcp.who_writes(0x020000A2, function() mcp.press('A') end)").value
        assert (hit["old"], hit["new"], len(hit["callers"])) == (100, 93, 5)
        assert game.execute("mcp.run_until({write = 0x020000A2}, function() mcp.press('A') end).new").value == 86


@pytest.mark.parametrize("name", each(["mgba", "mgba-0.11"]))
def test_stepping_a_launched_emulator_loses_no_memory(home, tmp_path, name):
    with HOSTS[name](home, tmp_path, "quest.gba") as host, emulua.connect() as game:
        watch = "mcp.who_writes(0x020000A8, 20), mcp.run_until(0x08000700, 5)"
        game.execute(f"mcp.wait(30) return {watch}", timeout_ms=60_000)
        result, grown = grown_mib(host, lambda: game.execute(watch, timeout_ms=60_000))
        assert result.value[0]["count"] == 20
        assert grown < 5


def test_stepping_in_a_window_stops_at_its_budget(home, tmp_path):
    with HOSTS["mgba-window"](home, tmp_path, "quest.gba") as host, emulua.connect(unsafe=True) as game:
        game.execute(IMPORT + "import('base.limits').leak_bytes = 8 << 20 mcp.hold() mcp.wait(30)")
        watch = Request("mcp.who_writes(0x020000A8, 120)", "", 60_000)
        result, grown = grown_mib(host, lambda: game.send(watch))
        hits, note = result.values
        assert 0 < hits[0]["count"] < 120
        assert "watching stopped after" in note
        assert "8 MiB" in note
        assert grown < 16
        game.execute(IMPORT + "import('base.limits').all_leak_bytes = 8 << 20")
        assert "2 MiB until a restart" in game.execute("mcp.run_until(0x08000700, 120)").values[1]
        assert game.execute("mcp.step(100).pc").value


@pytest.mark.parametrize("rom", ["quest.gb", "quest.gba"])
def test_reading_the_registers_in_a_window_stops_losing_memory(home, tmp_path, rom):
    with HOSTS["mgba-window"](home, tmp_path, rom) as host, emulua.connect(unsafe=True) as game:
        game.execute("mcp.hold() mcp.wait(30) mcp.step() mcp.registers()")
        game.execute("""
            native = {}
            for name in (mcp.info().system == "GB" and "a hl sp pc" or "r0 r13 r15 cpsr"):gmatch("%S+") do
              native[name] = emu:readRegister(name) & (#name == 1 and 0xFF or 0xFFFF)
            end""")
        game.execute(IMPORT + "import('base.limits').leak_bytes = 1")
        game.execute("for name, value in pairs(native) do assert(emu:readRegister(name) & 0xFFFF == value, name) end")
        game.execute("""
            for name, value in pairs(mcp.registers()) do
              local mask = #name == 1 and 0xFF or mcp.info().system == "GB" and 0xFFFF or 0xFFFFFFFF
              assert(name == "pc" or value == emu:readRegister(name) & mask, name)
            end""")
        read = "for _ = 1, 5000 do mcp.registers() for _ = 1, 5 do emu:readRegister('sp') end end"
        reads = Request(read + " collectgarbage() return 1", "", 120_000)
        # The heap takes some rounds to find its size.
        rounds = (grown_mib(host, lambda: game.send(reads)) for _ in range(8))
        assert any(result.ok and grown < 0.5 for result, grown in rounds)
