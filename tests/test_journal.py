"""The journal, and logging, replaying and exporting from it."""

import json
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import emulua
from emulua.journal.reader import Journal
from emulua.link.messages import Request
from tests.hosts import GAMES, HOSTS, not_on_windows, wait_for
from tests.session import cli

ROM = GAMES / "quest.gb"
STORED = Path(__file__).parent / "stored"


def logged(home, *options):
    return [json.loads(line) for line in cli(home, "log", "--json", *options).stdout.splitlines()]


@pytest.fixture
def recorded(home):
    """Thirty held calls. The 21st is the first to press A."""
    with emulua.launch(ROM) as game:
        game.execute("mcp.wait(30) total = 0", "boot")
        for number in range(2, 31):
            button = "A" if number > 20 else ["Select", "Right", "Up"][number % 3]
            code = f'mcp.press("{button}", math.random(3))\ntotal = total + mcp.read(0xC0AC) -- ]] ]=] """ \\\n'
            code += "mcp.screenshot()\n" * (number % 5 == 0) + "return mcp.read(0xC0A2), total, mcp.frame()"
            game.execute(code, f'step {number} "```\n--')
    return home


@pytest.fixture
def gentler_rom(tmp_path):
    data = bytearray(ROM.read_bytes())
    data[0x8001] = 6  # take_damage begins with `ld b, 7`.
    (tmp_path / "gentler.gb").write_bytes(data)
    return tmp_path / "gentler.gb"


def test_a_call_is_journalled_before_it_is_sent(home, embedded):
    with emulua.connect() as game, ThreadPoolExecutor(1) as pool:
        game.execute("mcp.wait(5 - mcp.frame())")
        call = pool.submit(game.execute, "mcp.save('began', '') repeat until io.open('go') return 7", "slow")
        wait_for((home.work / "began").exists)
        (running,) = logged(home, "-n", "1")
        (home.work / "go").touch()
        seq = call.result().seq
    assert (running["seq"], running["outcome"], running["description"], running["frame"]) == (
        seq,
        None,
        "slow",
        5,
    )
    assert (running["emulator"], running["rom_hash"]) == (embedded.card().id, embedded.card().rom_hash)
    assert logged(home, seq)[0]["text"] == "7"
    wait_for(lambda: f"#{seq} slow -> ok" in embedded.console())


def test_several_writers_and_torn_lines(home, embedded):
    script = "import emulua\nwith emulua.connect() as e:\n  print(*(e.execute('1').seq for _ in range(40)))"
    writers = [subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) for _ in range(3)]
    assert sorted(int(seq) for writer in writers for seq in writer.communicate()[0].split()) == list(range(1, 121))
    with (home.journal() / "calls.jsonl").open("ab") as file:
        file.write(b'{"seq":121,"type":"call","v":1,"description":"killed in mid-wr\xc3')
    cli(home, "run", "-e", "'after'")
    assert [(entry["seq"], entry["text"]) for entry in logged(home, "-n", "2")] == [
        (120, "1"),
        (121, "after"),
    ]


def test_with_a_full_disk_nothing_runs_unrecorded(home, embedded):
    cli(home, "run", "-e", "n = 1")
    room = (home.journal() / "calls.jsonl").stat().st_size + 40

    resource = pytest.importorskip("resource")

    def fill_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    refused = cli(home, "run", "-e", "n = 2", preexec_fn=fill_disk)
    assert refused.returncode == 1
    assert "the journal in" in refused.stderr
    assert cli(home, "run", "-e", "n").stdout == "1\n"
    assert [entry["code"] for entry in logged(home)] == ["n = 1", "n"]


@pytest.fixture(scope="module")
def long_journal(tmp_path_factory):
    """3,000 calls, where each result comes after some later calls, and every seventh never does."""
    folder, lines = tmp_path_factory.mktemp("journal"), []
    call = {"v": 1, "time": "", "description": "", "emulator": "a-1", "boot": "", "timeout_ms": 1, "via": ""}
    for seq in range(1, 3001):
        lines.append({"seq": seq, "type": "call"} | call | {"code": "x" * (seq * 37 % 9000 * (seq % 50 == 0))})
        if seq > 3 and (seq - 3) % 7:
            lines.append({"seq": seq - 3, "type": "result", "v": 1, "outcome": "ok", "text": str(seq - 3)})
    (folder / "calls.jsonl").write_text("".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines))
    return Journal(folder)


@given(first=st.integers(1, 2990), count=st.integers(1, 7))
def test_any_range_is_found(long_journal, first, count):
    found = [(entry.seq, entry.text) for entry in long_journal.between(first, first + count - 1)]
    assert found == [(seq, str(seq) if seq % 7 else "") for seq in range(first, first + count)]


def test_log_lists_shows_filters_and_follows(home, embedded):
    cli(home, "run", "-e", "print('hello') mcp.screenshot() return {1}", "-d", "[red]first\x1b[2J")
    cli(home, "run", "-e", "error('second')")
    table = cli(home, "log").stdout
    assert "[red]first\\x1B[2J" in table
    assert "\x1b" not in table
    assert "return {1}\n\nhello\n{1}\npicture: " in cli(home, "log", "#1").stdout
    assert [entry["seq"] for entry in logged(home, "--errors")] == [2]
    assert [entry["seq"] for entry in logged(home, "--grep", "HELLO", "--emulator", embedded.kind)] == [1]
    assert cli(home, "log", "3").returncode == 1
    assert cli(home, "log", "5-2").returncode == 2
    command = [sys.executable, "-m", "emulua", "log", "--follow", "--json", "-n", "1"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as follower:
        assert json.loads(follower.stdout.readline())["seq"] == 2
        cli(home, "run", "-e", "'live'")
        assert json.loads(follower.stdout.readline())["text"] == "live"
        follower.kill()


def test_pruning_keeps_numbers_and_what_a_replay_needs(home):
    files = home.journal() / "files"
    with emulua.launch(ROM) as game:
        game.execute("mcp.wait(30) mcp.screenshot() mcp.release()")
        game.execute("mcp.hold() mcp.press('A')")
        game.execute("mcp.press('A') mcp.wait(2) mcp.screenshot()")
        for file in files.iterdir():
            os.utime(file, (0, 0))
        before = set(files.iterdir())
        assert cli(home, "prune").returncode == 2
        assert "deleted 0 call(s)" in cli(home, "prune", "--days", 1).stdout
        assert set(files.iterdir()) == before
        assert "begins at #2" in cli(home, "prune", "--keep", 1).stdout
        assert {file.suffix for file in before - set(files.iterdir())} >= {".png"}
        assert game.execute("mcp.read(0xC0A2)").seq == 4
    assert [entry["seq"] for entry in logged(home, "1-999999999999")] == [2, 3, 4]
    checked = cli(home, "replay", "3-4", "--check", "--rom", ROM)
    assert (checked.returncode, "note:" in checked.stderr) == (0, False), checked.stderr


def test_no_call_is_lost_to_a_prune_that_runs_meanwhile(home):
    with emulua.launch(ROM) as game:
        game.execute("mcp.release()")
        with subprocess.Popen([sys.executable, "-m", "emulua", "prune", "--days", "1"]) as pruning:
            while pruning.poll() is None:
                last = game.execute("1").seq
    assert pruning.returncode == 0
    assert [(entry["seq"], entry["outcome"]) for entry in logged(home, f"1-{last}")] == [
        (seq, "ok") for seq in range(1, last + 1)
    ]


def test_a_held_stretch_replays_exactly_and_fails_at_the_right_call(recorded, gentler_rom):
    for span in ("1-30", "25", "12-14"):
        checked = cli(recorded, "replay", span, "--check", "--rom", ROM)
        assert (checked.returncode, checked.stderr) == (0, "")
    assert "add --any-rom" in cli(recorded, "replay", "1-30", "--check", "--rom", gentler_rom).stderr
    differs = cli(recorded, "replay", "1-30", "--check", "--rom", gentler_rom, "--any-rom")
    assert differs.returncode == 1
    assert differs.stderr.startswith("#21 (step 21")
    assert "recorded: 93\\n" in differs.stderr
    assert "now:      94\\n" in differs.stderr


def test_check_compares_screenshots(home, gentler_rom):
    cli(home, "run", "--rom", ROM, "-e", "mcp.wait(30) mcp.press('A') mcp.wait(2) mcp.screenshot()")
    assert "differs in screenshot 1" in cli(home, "replay", "1", "--check", "--rom", gentler_rom, "--any-rom").stderr


@pytest.mark.parametrize("name", ["mgba-window", "mesen-core", "mesen-standin", "bizhawk-real", "bizhawk-standin"])
def test_a_check_in_the_persons_window_puts_their_game_back(home, tmp_path, name):
    with HOSTS[name](home, tmp_path / "host"), emulua.connect() as game:
        game.execute("mcp.wait_until(function() return mcp.read(0xC0A4, 'u16') == 1000 end) mcp.wait(9)")
        first = game.execute("mcp.hold() mcp.press('Select') return mcp.read(0xC0AC)").seq
        game.execute("mcp.freeze(0xC0A7, 3) mcp.press('A') mcp.screenshot() return mcp.hexdump(0xC0A2, 16)")
        game.execute("mcp.clear() mcp.press('A') mcp.release()")
        checked = cli(home, "replay", f"{first}-{first + 1}", "--check")
        assert (checked.returncode, checked.stderr) == (0, "")
        after = game.execute("mcp.read(0xC0A2), #mcp.callbacks()")
        assert (after.values, after.held) == ((86, 0), False)


def test_a_replay_says_why_it_is_not_exact(home, embedded):
    for code in ("mcp.release() earlier = 1", "mcp.wait(2)", "mcp.hold() return earlier"):
        cli(home, "run", "-e", code)
    notes = cli(home, "replay", "2-3", "--check", "--rom", ROM).stderr
    assert "the game ran freely before #2" in notes
    assert "these globals were set before #3, and are not restored: earlier" in notes


@not_on_windows
def test_a_plain_replay_runs_on_the_game_as_it_is(home, embedded, tmp_path):
    cli(home, "run", "-e", "mcp.wait(30) mcp.press('A') return mcp.read(0xC0A2)")
    assert cli(home, "replay", "1").stdout == "86\n"
    editor = {"EDITOR": "sed -i s/A\\'/B\\'/", "VISUAL": ""}
    assert cli(home, "replay", "1", "--edit", env=editor).stdout == "87\n"
    assert "its last is #3" in cli(home, "replay", "9").stderr


def run_pytest(*arguments):
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-p",
        "no:cacheprovider",
        "-c",
        os.devnull,
        *map(str, arguments),
    ]
    return subprocess.run(command, capture_output=True, text=True)


def test_exports(recorded, tmp_path, gentler_rom):
    for name in ("test_it.py", "it.lua", "my notes.md"):
        assert cli(recorded, "export", "1-30", tmp_path / name).returncode == 0
    assert "1 passed" in run_pytest(tmp_path / "test_it.py").stdout
    assert "1 failed" in run_pytest(tmp_path / "test_it.py", f"--emulua-rom={gentler_rom}").stdout
    script = cli(recorded, "run", tmp_path / "it.lua", "--rom", ROM)
    assert script.stdout.splitlines()[28].startswith("30\t"), script.stderr
    assert "![Screenshot 1 of call 30](my%20notes-pictures/30-1.png)" in (tmp_path / "my notes.md").read_text()
    assert (tmp_path / "my notes-pictures" / "30-1.png").exists()
    assert "add --force" in cli(recorded, "export", "1", tmp_path / "it.lua").stderr
    assert "must end in" in cli(recorded, "export", "1", tmp_path / "it.txt").stderr


def test_the_fixture_works_in_parallel(home, tmp_path):
    (tmp_path / "test_rom.py").write_text(
        "import pytest\n"
        "@pytest.mark.parametrize('hits', range(6))\n"
        "def test_damage(emulator, hits):\n"
        "    emulator.execute(f'mcp.wait(30) for _ = 1, {hits} do mcp.press(\"A\") end')\n"
        "    assert emulator.execute('mcp.bytes(0xC0A2, 1)').value == bytes([100 - 7 * hits])\n"
    )
    assert "6 passed" in run_pytest(tmp_path / "test_rom.py", "-n", "3", f"--emulua-rom={ROM}").stdout


def test_the_api_raises_with_the_result(home, embedded):
    with emulua.connect(embedded.kind) as game:
        with pytest.raises(emulua.SnippetError, match="failed partway: snippet:1: no") as raised:
            game.execute("mcp.on_frame(print) print('so far') error('no')")
        assert (raised.value.result.outcome, raised.value.result.output) == ("failed", "so far")
        assert game.clear_callbacks() == 1
        assert game.send(Request("mcp.screenshot('\\137PNG junk')", "")).notices == [
            "a picture is damaged, and was left out"
        ]


def test_what_version_1_stored_still_opens(home, tmp_path):
    shutil.copytree(STORED / "v1", home.root, dirs_exist_ok=True)
    assert cli(home, "replay", "1-2", "--check", "--rom", ROM, "--any-rom").returncode == 0
    assert cli(home, "run", home.root / "exported.lua", "--rom", ROM).stdout.startswith("93\n")
    assert cli(home, "run", "--rom", ROM, "-e", "mcp.load_state('stored') return mcp.read(0xC0A2)").stdout == "86\n"
