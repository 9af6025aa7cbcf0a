"""The file of labels, and who may change it."""

import shutil
import subprocess
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor

import pytest

import emulua
from emulua import services
from emulua.services import labels, work_folder
from tests.hosts import GAMES, WINDOWS
from tests.rigs import each, rig_on
from tests.session import ROOT, cli
from tests.test_replays import NO_TWIN

ROM = GAMES / "quest.gb"
GAME = f"{zlib.crc32(ROM.read_bytes()):08X}"
NAMES = "local names = {} for n, row in ipairs(mcp.labels()) do names[n] = row.name end return table.concat(names, ' ')"


def stored(home):
    home.labels.mkdir(exist_ok=True)
    return home.labels / f"{GAME}.txt"


def append(line, since=0):
    services.call("label", {"identity": GAME, "line": line, "since": since})


def test_version_1_still_opens(home):
    shutil.copy(ROOT / "tests" / "stored" / "labels-1.txt", stored(home))
    assert labels.count(home, GAME) == 4
    with emulua.launch(ROM) as game:
        assert game.execute("mcp.labels()").value == [
            {"place": "0xFF40", "name": "screen"},
            {"place": "02:4000", "name": "hurt", "note": "Zoë's note\nin two lines"},
            {"place": "0xC0A2", "name": "life", "note": "renamed"},
            {"place": "0xC0A7", "name": "cash", "note": "moved"},
        ]


def test_a_later_version_is_left_alone(home):
    stored(home).write_bytes(later := b"emulua labels 2\nwram:0xA2\thp\t\n")
    with emulua.launch(ROM) as game:
        assert game.execute("mcp.read('rSCX')").value == 0
        with pytest.raises(emulua.SnippetError, match="later release"):
            game.execute("mcp.label(0xC000, 'x')")
    assert (stored(home).read_bytes(), labels.count(home, GAME)) == (later, 0)


def test_a_question_asked_twice_is_one_change(home):
    for line in ("0x1\ta\t\n", "0x1\tb\t\n", "0x1\ta\t\n"):
        append(line)
    assert stored(home).read_bytes() == b"emulua labels 1\n0x1\ta\t\n0x1\tb\t\n"
    append("0x1\ta\t\n", stored(home).stat().st_size)
    assert stored(home).read_bytes().endswith(b"\tb\t\n0x1\ta\t\n")


@pytest.mark.parametrize("left", [b"", b"emulua la", b"emulua labels 1", b"emulua labels 1\nwram:0xA2\thal"])
def test_a_line_that_was_cut_off_spoils_no_other(home, left):
    stored(home).write_bytes(left)
    append("0x1\ta\t\n", left.rfind(b"\n") + 1)
    assert labels.count(home, GAME) == 1


def test_two_emulators_write_at_once(home):
    def write(first):
        code = f"for n = {first}, {first} + 99 do mcp.label(0xC000 + n, 'v' .. n) end"
        return cli(home, "run", "--rom", ROM, "--timeout-ms", "60000", "-e", code).returncode

    with ThreadPoolExecutor() as pool:
        assert list(pool.map(write, (0, 100))) == [0, 0]
    assert labels.count(home, GAME) == 200
    assert cli(home, "run", "--rom", ROM, "-e", "#mcp.labels()").stdout == "200\n"


@pytest.mark.skipif(WINDOWS, reason="needs the embedded mGBA and a libretro core")
def test_another_emulator_has_them(home):
    with emulua.launch(ROM, "mgba") as game:
        game.execute("mcp.label('02:4000', 'hurt')")
    with emulua.launch(ROM, "libretro") as game:
        assert game.execute("mcp.label('rom:0x8000').name").value == "hurt"


@pytest.mark.parametrize("name", each(["mesen-standin"]))
def test_replays_see_the_recorded_labels_and_change_none(tmp_path, name):
    with rig_on(name, tmp_path) as rig:
        rig.boot().run("mcp.label(0xC000, 'old') mcp.label(0xC001, 'doomed') mcp.release()")
        first = rig.run("mcp.hold()").seq
        rig.run("mcp.label('old+2', 'new') mcp.label('doomed', false)")
        last = rig.run(NAMES).seq
        rig.run("mcp.label('old', 'later') mcp.label('new', false)")
        (file,) = rig.home.labels.glob("*.txt")
        before = file.read_bytes()
        for env in (NO_TWIN, {"EMULUA_MESEN": str(rig.host.install())}):
            checked = cli(rig.home, "replay", f"{first}-{last}", "--check", env=env)
            assert checked.returncode == 0, checked.stdout + checked.stderr
            assert (file.read_bytes(), rig.run(NAMES).value) == (before, "later")


def test_an_exported_test_carries_its_labels(home, tmp_path):
    with emulua.launch(ROM) as game:
        game.execute("mcp.label(0xC000, 'old') mcp.release()")
        first = game.execute("mcp.hold()").seq
        last = game.execute("mcp.label('old+1', 'new') " + NAMES).seq
    stored(home).unlink()
    assert cli(home, "export", f"{first}-{last}", tmp_path / "test_it.py").returncode == 0
    ran = subprocess.run([sys.executable, "-m", "pytest", "test_it.py"], cwd=tmp_path, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout
    assert not stored(home).exists()


def test_a_scratch_client_changes_only_its_own_view(home):
    with emulua.launch(ROM) as game, emulua.connect() as replay:
        game.execute("mcp.save('a', '1') mcp.save('b', '22') mcp.save_state('s') mcp.label(0xC000, 'mine')")
        look = "mcp.files(), #mcp.states(), #mcp.labels()"
        before = game.execute(look).values
        replay.client.use_scratch()
        replay.execute("os.remove('a') mcp.save('c', '333') mcp.states{delete = 's'} mcp.label(0xC001, 'its')")
        files, *counts = replay.execute(look).values
        assert (files, counts) == ([{"name": "b", "bytes": 2}, {"name": "c", "bytes": 3}], [0, 2])
        assert game.execute(look).values == before


def test_the_list_of_files_is_bounded_and_keeps_to_the_sandbox(home, monkeypatch):
    for name in ["a", "b"] + ["odd?"] * (not WINDOWS):
        (home.work / name).touch()
    with emulua.launch(ROM) as game:
        assert [file["name"] for file in game.execute("mcp.files()").value] == ["a", "b"]
        monkeypatch.setattr(work_folder, "_MOST_ENTRIES", 1)
        assert "too many files" in game.execute("mcp.files()").notices[0]


def test_a_state_of_an_earlier_build_is_refused_as_such(home, tmp_path):
    rom, other = tmp_path / "game.gb", tmp_path / "other.gb"
    rom.write_bytes(data := ROM.read_bytes())
    other.write_bytes(data[:0x134] + b"X" + data[0x135:])
    for each_rom in (rom, other):
        assert cli(home, "run", "--rom", each_rom, "-e", "mcp.save_state('boss')").returncode == 0
    rom.write_bytes(data[:-1] + bytes([data[-1] ^ 1]))
    with emulua.launch(rom) as game, pytest.raises(emulua.SnippetError, match=r"earlier build.*save the state anew"):
        game.execute("mcp.load_state('boss')")
