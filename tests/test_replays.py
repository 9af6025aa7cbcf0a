"""A replay touches nothing that the user keeps, and its verdict is right."""

import os
import shutil
import signal
import subprocess
import sys
import time

import pytest

import emulua
from emulua.journal.reader import Journal
from emulua.replay import plan
from tests import roms
from tests.hosts import GAMES, HOSTS, WINDOWS, not_on_windows, wait_for
from tests.rigs import each, rig_on
from tests.session import Session, cli
from tests.test_journal import logged, run_pytest

ROM = GAMES / "quest.gb"
#: With no compiler, cache or core, emulua has no emulator to throw away, and must borrow the connected one.
NO_TWIN = {"CC": "false", "CFLAGS": "-DNO_TWIN", "EMULUA_CORES": "none", "EMULUA_MESEN": "none"}
WAYS = [(name, "borrowed") for name in (*HOSTS, "libretro")]
WAYS += [(name, "twin") for name in ("mgba", "mgba-window", "libretro", "mesen-standin", "mesen-core")]

LOOK = f"""return mcp.read(0, "u8", "sram"), mcp.read({roms.NEXT_SAVE}), mcp.bytes(0x3000, 3, "rom"), kept, seen,
    mcp.callbacks(), mcp.read("marker"), mcp.load("notes.txt"), mcp.frame(), mcp.bytes(0, nil, "wram")"""


@pytest.fixture(
    scope="module", params=[pytest.param(way, id="-".join(way), marks=each([way[0]])[0].marks) for way in WAYS]
)
def played(request, tmp_path_factory):
    """A game with some recorded calls behind it, which has since been saved and changed in other ways."""
    name, way = request.param
    with rig_on(name, tmp_path_factory.mktemp("check")) as rig:
        rig.env = NO_TWIN if way == "borrowed" else {}
        if way == "twin" and rig.host.kind == "mesen":
            rig.env = {"EMULUA_MESEN": str(rig.host.install())}
        rig.borrowed = way == "borrowed"
        rig.boot().run("mcp.save('game.sym', '00:C0A2 marker') mcp.symbols('game.sym') mcp.patch(0x3000, 1, 'rom')")
        rig.run("mcp.freeze(0xD000, 4) mcp.release()")
        rig.free = rig.run(f"mcp.write({roms.NEXT_SAVE}, 5) mcp.write({roms.COUNTDOWN}, 1) mcp.wait(3) seen = 0").seq
        first = rig.run(f"mcp.hold() mcp.write({roms.NEXT_SAVE}, 6) mcp.write({roms.COUNTDOWN}, 1) mcp.wait(3)").seq
        rig.run("print(mcp.info()) return mcp.read('marker'), mcp.read(0x3000), mcp.read(0xD000), math.random(1000)")
        rig.run("kept = 1 mcp.save('notes.txt', 'old') mcp.save_state('mine') mcp.patch(0x3001, 2, 'rom') mcp.clear()")
        rig.run("return mcp.on_frame(function() mcp.write(0xD001, 1) end), mcp.save('n', ''), mcp.unpatch('all')")
        rig.slow = rig.run("io.open('began', 'w'):close() mcp.wait(120) return mcp.read(0, 'u8', 'sram')").seq
        rig.held = f"{first}-{rig.slow}"
        rig.run("mcp.clear() mcp.patch(0x3002, 3, 'rom') mcp.freeze(0xD002, 7) kept = {2} mcp.save('notes.txt', 'new')")
        rig.person_saves(9)
        rig.run("seen = 0 mcp.on_frame(function() seen = seen + 1 end) mcp.save_state('mine') mcp.save_state()")
        yield rig


def everything(rig):
    result = rig.run(LOOK)
    states = {file.name: file.read_bytes() for file in (rig.home.root / "states").glob("*.state")}
    return result.values, result.held, result.notices, states


def test_a_check_leaves_the_game_as_it_was(played):
    before = everything(played)
    checked = cli(played.home, "replay", played.held, "--check", env=played.env)
    assert (checked.returncode, checked.stderr) == (0, "")
    assert (logged(played.home, "-n", "1")[0]["emulator"] == played.game.id) == played.borrowed
    assert everything(played) == before
    assert cli(played.home, "replay", played.free, "--check", env=played.env).returncode == 0
    assert everything(played) == before
    assert played.run("mcp.load_state() return mcp.unpatch(), mcp.patch(0x3002, 3, 'rom').rom_offset").values[0] == 0


@not_on_windows
def test_a_gbas_save_memory_is_a_region_as_soon_as_it_is_there(home):
    with emulua.launch(GAMES / "quest.gba") as game:
        assert game.execute("mcp.wait(30) mcp.press('Start') return mcp.bytes(0, 2, 'sram')").value == b"TQ"
        game.execute("mcp.release()")
        game.execute("mcp.hold()")
        for code in ("mcp.hexdump(0, 6, 'sram')", "mcp.regions()"):
            checked = cli(home, "replay", str(game.execute(code).seq), "--check")
            assert (checked.returncode, checked.stderr) == (0, "")


@pytest.mark.parametrize("kill", [signal.SIGTERM] if WINDOWS else [signal.SIGHUP, signal.SIGKILL])
def test_a_check_that_is_killed_leaves_it_too(played, kill):
    before = everything(played)
    command = [sys.executable, "-m", "emulua", "replay", played.held, "--check"]
    with subprocess.Popen(command, env=os.environ | played.env) as check:
        wait_for(lambda: list(played.home.scratch.glob("*/work%2Fbegan")) or check.poll() is not None)
        check.send_signal(kill)
    assert everything(played) == before
    wait_for(lambda: emulua.connect().client.cards.sweep() or not list(played.home.scratch.iterdir()))


@pytest.mark.parametrize("name", each(["mgba-window", "mesen-core", "mesen-standin"]))
def test_an_emulator_that_dies_in_a_check_leaves_the_way_back(tmp_path, name):
    with rig_on(name, tmp_path) as rig:
        rig.boot().snippet_saves(1)
        call = rig.run("io.open('began', 'w'):close() mcp.wait(200)").seq
        rig.person_saves(2)
        with subprocess.Popen(
            [sys.executable, "-m", "emulua", "replay", str(call), "--check"], env=os.environ | NO_TWIN
        ):
            wait_for(lambda: list(rig.home.scratch.glob("*/work%2Fbegan")))
            rig.host.kill()
        rig.host.start()
        assert 'mcp.load_state("before the check", {save = "restore"})' in rig.run("1").notices[-1]
        rig.run('mcp.load_state("before the check", {save = "restore"})')
        assert rig.saved() == 2
        assert 2 in rig.copies()


@not_on_windows
def test_a_throw_away_run_writes_nothing_that_the_user_keeps(home, tmp_path):
    (home.work / "sub").mkdir()
    for name in ("read.txt", "log.txt", "doomed.txt", "old.txt", "sub/deep.txt"):
        (home.work / name).write_text(name)
    with emulua.launch(ROM) as game:
        game.execute("mcp.wait(30) mcp.save_state('kept') mcp.press('A')")
    start = shutil.copytree(home.work, tmp_path / "start")
    with emulua.launch(ROM) as game:
        first = game.execute("""
            mcp.save("notes.txt", "day 1") mcp.save("sub/deep.txt", "deeper") emu:screenshot("shot.png")
            local log = io.open("log.txt", "a") log:write("+") log:close()
            os.remove("doomed.txt") os.rename("old.txt", "new.txt")
            mcp.load_state("kept") mcp.press("A") mcp.save_state("kept") mcp.save_state("new")""").seq
        last = game.execute("""
            local found = {mcp.load_state("kept"), mcp.load_state("new"), mcp.read(0xC0A2)}
            for name in ("notes read log doomed old new ./sub/deep"):gmatch("%S+") do
              local file = io.open(name .. ".txt")
              found[name] = file and file:read("a") or false
            end
            return found""").seq
    shutil.rmtree(home.work)
    shutil.copytree(start, home.work)
    (home.work / "notes.txt").write_text("edited")
    cli(home, "run", "--rom", ROM, "-e", "mcp.wait(30) mcp.save_state('kept')")

    def files():
        return {file: file.read_bytes() for folder in ("work", "states") for file in (home.root / folder).rglob("*.*")}

    before = files()
    checked = cli(home, "replay", last, "--check", "--rom", ROM)
    assert (checked.returncode, checked.stderr) == (0, "")
    assert cli(home, "replay", f"{first}-{last}", "--rom", ROM).returncode == 0
    cli(home, "export", last, tmp_path / "test_it.py")
    assert "1 passed" in run_pytest(tmp_path / "test_it.py").stdout
    (tmp_path / "test_older.py").write_text(
        (tmp_path / "test_it.py")
        .read_text()
        .replace(", scratch=True, symbols=True", "")
        .replace(", scratch=True, symbols=False", "")
    )
    assert "1 passed" in run_pytest(tmp_path / "test_older.py").stdout
    assert files() == before
    assert not list(home.scratch.iterdir())


@pytest.mark.parametrize("interface", ["mcp", "python"])
@pytest.mark.parametrize("shape", ["return %s", "print(%s)", "return {%s}"])
def test_a_large_value_is_judged_whole(home, tmp_path, interface, shape):
    codes = [shape % "('x'):rep(2000000)", shape % "('x'):rep(2000000) .. ('%012.6f'):format(os.clock())"]
    if interface == "mcp":
        with Session(home) as lua:
            lua.tool("emulators", action="launch", rom=str(ROM))
            for code in codes:
                lua.ok(code)
    else:
        with emulua.launch(ROM) as game:
            for code in codes:
                game.execute(code)
    assert cli(home, "replay", 1, "--check", "--rom", ROM).returncode == 0
    assert "past the part that is shown" in cli(home, "replay", 2, "--check", "--rom", ROM).stderr
    cli(home, "export", 2, tmp_path / "test_it.py")
    assert "1 failed" in run_pytest(tmp_path / "test_it.py", "--tb=no").stdout


@pytest.mark.parametrize("name", each(HOSTS))
def test_a_cartridges_clock_replays(tmp_path, name):
    if name.endswith("standin"):
        pytest.skip("a stand-in's cartridges have no clock of their own")
    with rig_on(name, tmp_path, roms.game_boy(roms.CLOCK_READING, roms.WITH_CLOCK)) as rig:
        rig.run("mcp.release() mcp.wait(120)")
        first = rig.run("mcp.hold() mcp.wait(2) return mcp.read(0xC000, 'u16')")
        time.sleep(1.1)
        assert rig.run("mcp.wait(2) return mcp.read(0xC000)").value - first.value % 256 in (0, 1, -59)
        last = rig.run("mcp.wait(125) return mcp.read(0xC000, 'u16')")
        assert last.value != first.value
        checked = cli(rig.home, "replay", f"{first.seq}-{last.seq}", "--check")
        assert (checked.returncode, checked.stderr) == (0, "")
        if rig.host.kind == "mgba":
            cli(rig.home, "export", f"{first.seq}-{last.seq}", tmp_path / "test_it.py")
            if name != "mgba-0.11":
                assert "1 passed" in run_pytest(tmp_path / "test_it.py", f"--emulua-rom={rig.host.rom}").stdout


@pytest.mark.parametrize("name", each(["mgba", "mesen-core", "bizhawk-real"]))
def test_a_gba_cartridges_clock_replays_or_is_named(home, tmp_path, name):
    host = HOSTS[name](home, tmp_path, "quest.gba")
    time_now = "return mcp.read(0x02000000, 'u32'), mcp.read(0x02000006)"
    host.rom.write_bytes(roms.clock_reading_gba())
    with host, emulua.connect() as game:
        game.execute("mcp.release() mcp.wait(5)")
        first = game.execute(f"mcp.hold() mcp.wait(2) {time_now}")
        time.sleep(1.1)
        last = game.execute(f"mcp.wait(125) {time_now}")
        time.sleep(1.1)
        checked = cli(home, "replay", f"{first.seq}-{last.seq}", "--check")
        if host.kind == "bizhawk":
            assert "RTC Use Real Time" in checked.stdout + checked.stderr
            return
        assert (checked.returncode, checked.stderr) == (0, "")
        assert (int(f"{last.values[1]:x}") - int(f"{first.values[1]:x}")) % 60 == 2
        assert game.execute(f"mcp.release() mcp.wait(5) {time_now}").values[0] == last.values[0]  # The date.


def test_random_numbers_and_ids_replay(home, tmp_path):
    with emulua.launch(ROM) as game:
        game.execute("mcp.on_frame(print) mcp.clear() mcp.release()")
        first = game.execute("mcp.hold() return math.random(1e9)").seq
        snapshot = game.snapshot()
        drawn = game.execute("print(mcp.info()) return math.random(1e9), mcp.spawn(print)").value
        game.restore(snapshot)
        assert game.execute("math.random(1e9)").value == drawn
        last = game.execute("math.random()").seq
    checked = cli(home, "replay", f"{first}-{last}", "--check", "--rom", ROM)
    assert (checked.returncode, checked.stderr) == (0, "")
    cli(home, "export", f"{first}-{last}", tmp_path / "test_it.py")
    shutil.rmtree(home.root)
    with pytest.MonkeyPatch.context() as elsewhere:
        elsewhere.setenv("EMULUA_HOME", str(tmp_path / "another machine"))
        assert "1 passed" in run_pytest(tmp_path / "test_it.py").stdout


def test_a_replay_finds_the_states_that_its_calls_loaded(played, tmp_path):
    played.run("mcp.write(0xD010, 1) mcp.save_state('é') mcp.write(0xD010, 2) mcp.save_state() mcp.write(0xD010, 3)")
    played.run("mcp.save_state(7) mcp.release() mcp.wait(1)")
    load = "function got(name) mcp.load_state(name, {save = 'keep'}) return mcp.read(0xD010) end"
    calls = [
        played.run(f"mcp.hold() {load} local old = got('é') mcp.write(0xD010, 4) mcp.save_state('é') return old"),
        played.run("return got(), got('é')"),
        played.run("return got('7'), got(7), got()"),
    ]
    assert [call.values for call in calls] == [(1,), (2, 4), (3, 3, 2)]
    entries = Journal(played.home.journal()).between(calls[0].seq, calls[2].seq)
    assert [len(entry.states) for entry in entries] == [1, 1, 1]
    played.run("mcp.write(0xD010, 9) mcp.save_state('é') mcp.save_state() mcp.states{delete = 7}")
    for span in (f"{calls[0].seq}-{calls[2].seq}", calls[2].seq):
        checked = cli(played.home, "replay", span, "--check", env=played.env)
        assert checked.returncode == 0, checked.stderr
    assert played.run("return got('é'), got(), pcall(got, 7) == false").values == (9, 9, True)


def test_an_exported_test_carries_the_states_that_it_loads(home, tmp_path, monkeypatch):
    with emulua.launch(ROM) as game:
        game.execute("mcp.wait(30) mcp.write(0xD010, 5) mcp.save_state('boss')")
    with emulua.launch(ROM) as game:
        seq = game.execute("mcp.load_state('boss') return mcp.read(0xD010)").seq
    cli(home, "export", seq, tmp_path / "test_it.py")
    monkeypatch.setenv("EMULUA_HOME", str(tmp_path / "another machine"))
    assert "1 passed" in run_pytest(tmp_path / "test_it.py").stdout


def test_calls_to_two_emulators_are_each_replayed_once(home):
    with emulua.launch(ROM) as one, emulua.launch(ROM) as other:
        for number in range(200):
            one.execute(f"mcp.wait(1) n = {number} return mcp.frame()")
            other.execute("mcp.wait(2) return mcp.frame()")
    journal = Journal(home.journal())
    steps = list(plan.exactly(journal, journal.between(1, 400)))
    assert sum(isinstance(step, plan.Run) for step in steps) == 400
    assert cli(home, "replay", "1-400", "--check", "--rom", ROM).returncode == 0


@pytest.mark.parametrize("suffix", ["py", "lua", "md"])
@pytest.mark.parametrize("damage", ["deleted", "files deleted", "files damaged", "lines damaged"])
def test_a_damaged_journal_gives_no_traceback(home, tmp_path, damage, suffix):
    cli(home, "run", "--rom", ROM, "-e", "mcp.screenshot()")
    if "deleted" in damage:
        shutil.rmtree(home.journal() / damage.removesuffix("deleted").strip())
    for file in home.journal().glob("files/*") if damage == "files damaged" else []:
        file.write_bytes(b"junk")
    if damage == "lines damaged":
        (home.journal() / "calls.jsonl").write_text('{"seq":1,"type":"call","v":1}\n{"seq":2,"v":1}\n')
    exported = cli(home, "export", 1, tmp_path / f"it.{suffix}")
    if suffix == "lua" and damage.startswith("files"):
        assert exported.returncode == 0
    else:
        assert exported.stderr.startswith("Error: ")
        assert not (tmp_path / f"it.{suffix}").exists()
