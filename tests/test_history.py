"""The history beside a person: their play and their save, stopped calls, its memory, and the journal."""

import subprocess
import sys
import threading

import pytest

import emulua
from tests import roms
from tests.hosts import GAMES, HOSTS, RUNNERS, not_on_windows, wait_for
from tests.rigs import WINDOWS, at_home, each, rig_on
from tests.session import IMPORT, cli

EVERY_HOST = each([*HOSTS, *RUNNERS, "libretro"])
SPARE = 0xD000


@pytest.mark.parametrize("name", EVERY_HOST)
def test_a_bad_write_to_a_running_game_is_undone_with_the_play_since(name, tmp_path):
    with rig_on(name, tmp_path) as rig:
        rig.boot().run(f"mcp.write({SPARE}, 1) mcp.release()")
        start = rig.run(f"mcp.write({SPARE}, 2) return mcp.frame()", description="bad write").value
        wait_for(lambda: rig.run("mcp.frame()").value > start + 10)
        undone = cli(rig.home, "undo")
        assert undone.returncode == 0, undone.stderr
        assert '"bad write", and ' in undone.stderr
        assert """frames of the person's play, which the state "before undo" has""" in undone.stderr
        assert rig.run(f"mcp.read({SPARE})").value == 1
        assert not rig.run("return").reply.held
        now = rig.run("mcp.frame()").value
        wait_for(lambda: rig.run("mcp.frame()").value > now + 3)
        assert 'which the state "before undo 2" has' in cli(rig.home, "undo", "--redo").stderr
        assert rig.run(f"mcp.read({SPARE})").value == 2
        assert rig.run(f"mcp.undo() mcp.load_state('before undo') return mcp.read({SPARE})").value == 2


@pytest.mark.parametrize("name", EVERY_HOST)
def test_callbacks_and_waits_in_a_running_game_are_undone(name, tmp_path):
    with rig_on(name, tmp_path) as rig:
        rig.boot().run(f"mcp.write({SPARE}, 1) mcp.release()")
        rig.run(f"mcp.on_frame(function() mcp.write({SPARE}, 2) end)")
        wait_for(lambda: rig.run(f"mcp.read({SPARE})").value == 2)
        rig.run("mcp.wait(3)", description="a wait")
        assert "a wait" in rig.run("mcp.undo()").notices[0]
        assert rig.run(f"mcp.undo() mcp.wait(2) return mcp.read({SPARE}), #mcp.callbacks()").values == (1, 0)


@pytest.mark.parametrize("name", EVERY_HOST)
def test_undo_follows_the_battery_rule(name, tmp_path):
    with rig_on(name, tmp_path) as rig:
        rig.boot().person_saves(1)
        rig.snippet_saves(2)
        rig.run("mcp.undo()")
        assert rig.saved() == 1
        rig.person_saves(3)
        refusal = rig.attempt("mcp.undo()").text
        assert 'save = "keep"' in refusal
        assert 'save = "restore"' in refusal
        assert rig.saved() == 3
        rig.run("mcp.undo{save = 'restore'}")
        assert rig.saved() == 1
        assert rig.copies()[3]["maker"] == "person"
        rig.run("mcp.redo()")
        assert rig.saved() == 3
        assert cli(rig.home, "undo", "--save", "keep").returncode == 0
        assert rig.run(f"mcp.read({roms.NEXT_SAVE})").value == 1
        assert rig.saved() == 3


@pytest.mark.parametrize("name", each([*HOSTS, "libretro"]))
def test_frames_that_ran_freely_are_named_as_such(name, tmp_path):
    with rig_on(name, tmp_path) as rig:
        written = rig.boot().run(f"mcp.write({SPARE}, 1) mcp.wait(4) mcp.release() return mcp.frame()")
        wait_for(lambda: rig.run("mcp.frame()").value > written.value + 10)
        rig.run("mcp.hold()")
        assert "no snippet ran that frame" in rig.attempt("mcp.rewind(5)").text
        hit, note = rig.run(f"mcp.last_write({SPARE})").values
        assert hit["call"] == written.seq
        assert "were not recorded" in note
        assert rig.run(f"mcp.last_write({roms.FRAMES})").values[0] is False
        assert "of the person's play" in rig.run(f"mcp.rewind(mcp.frame() - {written.value - 2})").notices[0]


@pytest.mark.parametrize("name", each(WINDOWS))
def test_a_search_that_is_stopped_puts_the_game_back(name, tmp_path):
    with rig_on(name, tmp_path) as rig:
        rig.boot().snippet_saves(4)
        rig.run(f"mcp.write({SPARE}, 1) mcp.wait(100) mcp.freeze({SPARE + 1}, 2)")
        look = "mcp.bytes(0xC000, 0x2000), mcp.frame(), #mcp.callbacks(), mcp.read(0, 'u8', 'sram')"
        before = rig.run(look).values
        stopped = rig.attempt(f"mcp.last_write({SPARE + 2})", timeout_ms=400)
        assert stopped.outcome == "stopped"
        assert "so far, no write since frame" in stopped.output
        assert "the game is put back" in stopped.output
        assert rig.run(look).values == before
        assert rig.run("return").reply.held


@pytest.mark.parametrize("name", each(["mgba-window", "bizhawk-real"]))
def test_the_persons_buttons_are_run_again_and_do_not_disturb_that(name, tmp_path):
    with rig_on(name, tmp_path, rom=(GAMES / "quest.gb").read_bytes()) as rig:
        rig.boot()
        rig.host.focus("^mGBA" if name == "mgba-window" else "BizHawk")
        rig.host.xdotool("keydown", "Right")
        moved = rig.run("mcp.wait(30) local x = mcp.read(0xC0A7) mcp.wait(5) return x").value
        rig.host.xdotool("keyup", "Right", "keydown", "Left")
        assert moved > 10
        assert rig.run("mcp.wait(5) mcp.rewind(10) return mcp.read(0xC0A7)").value == moved


@pytest.mark.parametrize("name", each(HOSTS))
def test_a_game_that_has_hung_is_rescued(name, tmp_path):
    with rig_on(name, tmp_path) as rig:
        rig.boot().run("mcp.patch(0x16D, mcp.hex('AF E0FF 76 18FD'):rep(8), 'rom') mcp.wait(5)")
        count = f"local count = mcp.read({roms.FRAMES}) mcp.wait(3) return (mcp.read({roms.FRAMES}) - count) % 256"
        assert rig.run(count).value == 0
        rig.run("mcp.undo(2)")
        assert rig.run(count).value == 3


@pytest.mark.parametrize("name", each(["retroarch"]))
def test_where_states_disturb_undo_puts_the_old_bytes_back(name, tmp_path):
    with rig_on(name, tmp_path) as rig:
        look = f"return mcp.read({SPARE}), mcp.read({SPARE + 1}), #mcp.callbacks()"
        rig.boot().run(f"mcp.write({SPARE}, {{1, 1}}) mcp.save_state('ones')")
        rig.run(f"mcp.write({SPARE}, {{2, 2}}) mcp.freeze({SPARE}, 3) mcp.wait(2)")
        rig.run(f"mcp.write({SPARE + 1}, 4) mcp.clear() mcp.load_state('ones') mcp.write({SPARE}, 5)")
        assert rig.run(f"mcp.undo() {look}").values == (3, 2, 1)
        undone = rig.run(f"mcp.undo() {look}")
        assert undone.values == (1, 1, 0)
        assert rig.run(f"mcp.redo(2) {look}").values == (5, 1, 0)
        rig.run("mcp.write(0, 7, 'u8', 'sram')")
        rig.person_saves(3)
        assert 'save = "keep"' in rig.attempt("mcp.undo(2)").text
        rig.run("mcp.undo(2, {save = 'keep'})")
        assert rig.saved() == 3


@pytest.mark.parametrize("name", each(["retroarch"]))
def test_there_a_state_takes_frames_back_and_keeps_the_persons_play(name, tmp_path):
    with rig_on(name, tmp_path) as rig:
        look = "return mcp.bytes(0xC000, 0x2000), mcp.frame()"
        before = rig.boot().run(look).values
        after = rig.run(f"mcp.write({SPARE}, 9) mcp.wait(5) mcp.write({SPARE}, 8) {look}").values
        assert rig.run(f"mcp.undo() {look}").values == before
        assert rig.run(f"mcp.redo() {look}").values == after
        rig.run("mcp.release()")
        wait_for(lambda: rig.run("mcp.frame()").value > after[1] + 10)
        undone = rig.run(f"mcp.hold() mcp.undo() {look}")
        assert undone.values == before
        assert """of the person's play, which the state "before undo" has""" in undone.notices[0]


COUNTING_NEIGHBOUR = {
    "mgba": 'callbacks:add("frame", function() n = n + 1 emu:write16(0xD100, n) end)',
    "mesen": "emu.addEventCallback(function() n = n + 1 emu.write16(0xD100, n, emu.memType.gameboyDebug) end,"
    " emu.eventType.startFrame)",
    "bizhawk": 'event.onframestart(function() n = n + 1 memory.write_u16_le(0x1100, n, "WRAM") end)',
}


@pytest.mark.parametrize("name", each(WINDOWS))
def test_frames_that_another_script_had_a_part_in_are_refused(name, tmp_path):
    with rig_on(name, tmp_path, prelude=f"local n = 0 {COUNTING_NEIGHBOUR[HOSTS[name].kind]}") as rig:
        rig.boot().run(f"mcp.write({SPARE}, 1) mcp.wait(10)")
        look = "return mcp.bytes(0xC000, 0x1100), mcp.frame()"
        before = rig.run(look).values
        refusal = rig.attempt("mcp.rewind(3)").text
        assert "do not run as they did" in refusal
        assert rig.run(look).values == before
        assert rig.run("mcp.undo() return mcp.frame()").value == before[1] - 10


@pytest.mark.parametrize("name", each(["mgba-window"]))
def test_a_state_that_the_person_loads_during_a_wait_is_part_of_the_past(name, tmp_path):
    with rig_on(name, tmp_path) as rig:
        rig.boot().run(f"mcp.write({SPARE}, 1) mcp.release()")
        rig.host.key("shift+F1")
        wait_for(lambda: list(rig.host.folder.rglob("*.ss1")))
        rig.run(f"mcp.hold() mcp.write({SPARE}, 2) mcp.wait(10)")
        threading.Timer(0.5, rig.host.key, ["F1"]).start()
        rig.run(f"while mcp.read({SPARE}) == 2 do mcp.wait(1) end mcp.wait(6)", timeout_ms=30000)
        assert rig.run(f"mcp.rewind(3) return mcp.read({SPARE})").value == 1
        assert rig.run(f"mcp.rewind(8) return mcp.read({SPARE})").value == 2


@pytest.fixture
def game(tmp_path):
    with at_home(tmp_path) as home, emulua.launch(GAMES / "quest.gb", unsafe=True) as game:
        game.execute(IMPORT + "inside = import mcp.wait(20)")
        game.home = home
        yield game


@not_on_windows
def test_only_a_calls_first_change_saves(game):
    game.execute("""
        local adapter = inside("base.host").adapter
        local save = adapter.save_state
        saves, adapter.save_state = 0, function() saves = saves + 1 return save() end
        mcp.wait(100)""")
    count = "local count = saves saves = 0 return count"
    game.execute(count)
    game.execute("return mcp.read('health'), mcp.screenshot(), mcp.search()")
    assert game.execute(count).value == 0
    game.execute("for n = 1, 5000 do mcp.write('health', n % 99) end mcp.patch(0x3000, 1) mcp.on_frame(print)")
    assert game.execute(count).value == 1


@not_on_windows
def test_the_history_thins_out_and_keeps_to_its_memory(game):
    limit = 2 << 20
    size = "collectgarbage() return collectgarbage('count') * 1024"
    start = game.execute(f"inside('base.limits').history_bytes = {limit} {size}").value
    game.execute("mcp.press('A') mcp.wait(6000)")
    assert game.execute(size).value - start < limit * 1.2
    # So many frames have more states than fit.
    assert game.execute("mcp.rewind(6001) return mcp.read('health')").value == 93
    for _ in range(100):
        game.execute("for n = 1, 40 do mcp.write('health', n) mcp.wait(1) end")
    assert game.execute(size).value - start < limit * 1.5
    assert 4 * 40 <= game.execute("mcp.rewind()").value < 4000
    assert game.execute("mcp.undo(4) return mcp.read('health')").value == 40


@not_on_windows
def test_a_long_search_can_still_be_undone(game):
    game.execute(f"inside('base.limits').history_bytes = {1 << 20} mcp.write('health', 5)")
    game.execute("for n = 1, 200 do local s = mcp.snapshot() mcp.write('health', 9) mcp.wait(1) mcp.restore(s) end")
    game.execute("mcp.write('health', 6)")
    assert game.execute("mcp.undo(3) return mcp.read('health')").value == 100


def test_the_newest_and_the_longest_rescued_play_outlast_the_bridge(game):
    def rescue(frames):
        said = game.execute(f"{IMPORT} return import('mcp.history.rescue')(import('machine.state').save(), {frames})")
        return said.value.split('"')[1]

    names = [rescue(900)]
    for frames in range(1, 14):
        names.append(rescue(frames))
        assert names[-1] not in names[-6:-1]
    assert names.count("before undo") == 1
    game.close()
    with emulua.launch(GAMES / "quest.gb", unsafe=True) as game:
        assert rescue(1) not in ["before undo", *names[-5:]]


def test_the_command_says_when_there_is_too_little_to_undo(game):
    refused = cli(game.home, "undo", "9")
    assert (refused.returncode, refused.stderr) == (1, "Error: only 1 call can be undone\n")


def test_a_replay_names_calls_as_the_recording_did(game, tmp_path):
    first = game.execute("mcp.release() mcp.hold()").seq
    game.execute("mcp.write('health', 5) mcp.wait(2)")
    last = game.execute("mcp.last_write('health')").seq
    checked = cli(game.home, "replay", f"{first}-{last}", "--check")
    assert checked.returncode == 0, checked.stderr
    exported = tmp_path / "test_exported.py"
    assert cli(game.home, "export", f"{first}-{last}", exported).returncode == 0
    run = subprocess.run([sys.executable, "-m", "pytest", "-q", exported], cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout


def test_a_replay_leaves_out_a_call_that_went_back_past_its_hold(game):
    game.execute("mcp.write('health', 5) mcp.release()")
    first = game.execute("mcp.hold()").seq
    undo = game.execute("mcp.undo() return mcp.read('health')")
    last = game.execute("mcp.press('A') return mcp.read('health')")
    assert (undo.value, last.value) == (100, 93)
    checked = cli(game.home, "replay", f"{first}-{last.seq}", "--check")
    assert checked.returncode == 0, checked.stderr
    assert f"#{undo.seq} used history from before its hold began, and is left out" in checked.stderr
