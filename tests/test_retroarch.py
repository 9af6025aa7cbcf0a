"""Attaching to Debian's RetroArch, and each way in which that could spoil a game."""

import json
import random
import signal
import socket
import subprocess
import sys
import threading
import time
import zipfile
from contextlib import contextmanager

import pytest

import emulua
from emulua.hosts import retroarch_files
from emulua.hosts.retroarch import slots
from emulua.hosts.retroarch.commands import Commands
from emulua.link.cards import Cards
from tests.hosts import wait_for
from tests.hosts.side import RetroArch
from tests.rigs import Rig
from tests.session import cli

FRAMES = "mcp.read(0xA8, 'u16')"


@pytest.fixture
def host(home, tmp_path):
    made = RetroArch(home, tmp_path / "Zoë's [games]", "quest.nes")
    yield made
    made.close()


@contextmanager
def playing(host):
    host.start()
    with emulua.connect(transport="file") as game:
        wait_for(lambda: game.execute("mcp.read(0xA2)").value == 100)
        yield Rig(host.home, game, host)


def runs(rig):
    before = rig.run(FRAMES).value
    time.sleep(0.25)
    return rig.run(FRAMES).value != before


def inside(host, *arguments):
    command = [*host.inside, sys.executable, "-m", "emulua", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120)


def test_the_command_attaches_once_and_detaches(host):
    host.start_emulator()
    links = subprocess.run([*host.inside, "cat", "/proc/net/dev"], capture_output=True, text=True).stdout
    assert [line.split()[0] for line in links.splitlines()[2:] if int(line.split()[2])] in ([], ["lo:"])
    assert "switch on Settings > Network" in inside(host, "attach", "retroarch", "--port", host.port + 9).stderr
    first, second = (inside(host, "attach", "retroarch", "--port", host.port).stdout for _ in range(2))
    assert f"attached on port {host.port}" in first
    assert first.split(":")[0] == second.split(":")[0]
    listed = wait_for(lambda: [row for row in [json.loads(inside(host, "list", "--json").stdout)] if row["rom"]])[0]
    assert (listed["rom"], listed["system"], listed["identity"]) == ("quest.nes", "NES", "AE99ECC3")
    assert "RetroArch runs on" in inside(host, "stop").stdout
    assert (host.emulator.poll(), Cards(host.home).all()) == (None, [])


def test_doctor_names_the_settings_and_the_risk(home):
    said = cli(home, "doctor").stdout
    assert all(part in said for part in ("network_cmd_enable", "network_remote_enable", "every interface", "PINE"))
    with pytest.raises(emulua.EmuluaError, match="attach is for retroarch or pcsx2"):
        emulua.attach("mesen")
    assert "`attach` connects" in cli(home, "launch", RetroArch(home, home.work).rom, "--emulator", "retroarch").stderr


def test_no_write_is_long_enough_to_be_cut_or_ends_in_a_space():
    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind(("127.0.0.1", 0))
        server.settimeout(10)
        requests = []

        def serve():
            while (request := server.recvfrom(65536))[0] != b"end":
                requests.append(request[0])
                if request[0] == b"VERSION":
                    server.sendto(b"1.22.2\n", request[1])

        (thread := threading.Thread(target=serve)).start()
        commands, sent = Commands(server.getsockname()[1]), b""
        for length in (0, 1, 511, 512, 513, 670, 2000, 20_000):
            commands.write("MEMORY", len(sent), data := random.Random(length).randbytes(length))
            sent += data
        commands.tell("end")
        thread.join()
    writes = [request for request in requests if request != b"VERSION"]
    assert all(len(request) < 2047 and not request.endswith(b" ") for request in writes)
    assert b"".join(bytes.fromhex(request.split(b" ", 2)[2].decode()) for request in writes) == sent


def test_a_long_write_changes_just_its_span(host):
    with playing(host) as rig:
        before = rig.run("mcp.hold() return mcp.bytes(0, nil, 'sram')").value
        data = random.Random(1).randbytes(7000)
        rig.run(f"mcp.write(0x6001, mcp.hex('{data.hex()}'))")
        assert rig.run("mcp.wait(1) return mcp.bytes(0, nil, 'sram')").value == before[:1] + data + before[7001:]


def test_a_core_with_no_info_file_is_not_crashed(host):
    host.config["libretro_info_path"] = host.folder
    with playing(host) as rig:
        assert rig.run(f"mcp.hold() local first = {FRAMES} mcp.wait(5) return {FRAMES} - first").value == 5
        assert "frames that have run stay" in rig.run("mcp.undo()").notices[0]
        assert host.alive()


def test_no_text_of_a_call_becomes_a_command(host):
    with playing(host) as rig:
        rig.run("print('a\\nQUIT\\n')", description="one\nQUIT\n%s%n")
        rig.attempt("error('two\\nQUIT\\n')")
        wait_for(lambda: "attempt -> failed" in host.console())
        assert runs(rig)


def test_frames_are_exact_in_a_running_game_which_then_runs_on(host):
    with playing(host) as rig:
        assert rig.run("mcp.press('Right', 7) return mcp.read(0xA7)").value == 7
        assert "(by the clock)" in rig.run("1").trailer()
        assert runs(rig)
        rig.run("mcp.freeze(0xA2, 50) mcp.write(0xA2, 1)")
        wait_for(lambda: rig.run("mcp.read(0xA2)").value == 50)


def test_the_persons_own_pause_comes_first(host):
    with playing(host) as rig:
        host.tell("PAUSE_TOGGLE")
        before, held = rig.run(FRAMES).value, rig.run(f"mcp.hold() return {FRAMES}")
        assert (held.value, "was not running" in held.notices[0]) == (before, True)
        assert rig.run(f"mcp.wait(3) mcp.release() return {FRAMES}").value == before + 3
        assert not runs(rig)
        host.tell("PAUSE_TOGGLE")
        rig.run("mcp.hold()")
        host.tell("PAUSE_TOGGLE")
        wait_for(lambda: not host.card().held)
        assert "the person unpaused" in rig.run("1").notices[0]
        assert runs(rig)


def test_detaching_lets_go_of_the_game_and_its_buttons(host):
    with playing(host) as rig:
        rig.run("mcp.hold() mcp.spawn(function() mcp.press('Right', 1e9) end) mcp.wait(3)")
        host.process.terminate()
        assert host.process.wait(20) == 0
    host.spawn()
    host.wait_for_bridge()
    with emulua.connect(transport="file") as game:
        assert runs(Rig(host.home, game))
        assert game.execute("mcp.read(0xAD)").value == 0


def stored(host):
    return {str(file): file.read_bytes() for file in host.folder.rglob("*") if ".state" in file.name}


def persons_states(host):
    """Two slots, of which the second is the current one."""
    for count in (1, 2):
        host.tell("SAVE_STATE")
        wait_for(lambda count=count: sum(bool(slots.unpacked(data)) for data in stored(host).values()) == count)
        host.tell("STATE_SLOT_PLUS" if count == 1 else "VERSION")
    time.sleep(0.3)  # For a thumbnail.
    return stored(host)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"sort_savestates_enable": "true", "sort_savestates_by_content_enable": "true"},
        {"savestates_in_content_dir": "true", "screenshots_in_content_dir": "true"},
        {"savestate_thumbnail_enable": "true", "savestate_file_compression": "false"},
    ],
    ids=["usual", "sorted", "beside the game", "thumbnails"],
)
def test_the_persons_slots_stay_as_they_were(host, settings):
    host.config |= settings
    with playing(host) as rig:
        before = persons_states(host)
        assert rig.run("mcp.save_state() mcp.press('A') mcp.load_state() return mcp.read(0xA2)").value == 100
        assert stored(host) == before
        assert not list(host.folder.rglob("*-*-*.png")) + list(host.folder.rglob(slots.ASIDE))
        assert runs(rig)


@pytest.mark.parametrize("mishap", ["stall", "kill"])
def test_the_persons_slots_outlast_a_mishap_in_the_middle(host, mishap):
    with playing(host) as rig:
        before = persons_states(host)
        saving = threading.Thread(target=rig.attempt, args=["while true do mcp.save_state() end", 4000])
        saving.start()
        while not list(host.states.rglob(f"{slots.ASIDE}/*")):
            assert saving.is_alive()
        host.emulator.send_signal(signal.SIGSTOP) if mishap == "stall" else host.process.kill()
        saving.join()
        host.emulator.send_signal(signal.SIGCONT)
        if mishap == "kill":
            time.sleep(0.5)
            host.spawn()
        wait_for(lambda: stored(host) == before, what="the slots")
        time.sleep(0.5)
        assert stored(host) == before


def test_a_slot_that_the_person_has_used_since_a_kill_keeps_both(tmp_path, monkeypatch):
    (tmp_path / "game.state").write_text("old")
    slots.set_aside([tmp_path], "game")
    (tmp_path / "game.state").write_text("new")
    monkeypatch.setattr(slots, "_OWN_SECONDS", -1)
    slots.put_back([tmp_path])
    assert (tmp_path / "game.state").read_text() == "new"
    assert sorted(file.read_text() for file in tmp_path.iterdir()) == ["new", "old"]


@pytest.mark.parametrize(
    ("settings", "code", "cause"),
    [
        ({"network_remote_enable": "false"}, "mcp.press('A')", "Network RetroPad"),
        ({"savestate_auto_index": "true"}, "mcp.save_state()", "increments its state index"),
    ],
    ids=["pad", "index"],
)
def test_what_its_settings_rule_out_is_refused(host, settings, code, cause):
    host.config |= settings
    with playing(host) as rig:
        assert cause in rig.attempt(code).text


def test_with_achievements_on_the_saves_file_is_copied_and_states_are_refused(host):
    host.config |= {"cheevos_enable": "true", "savefile_directory": host.folder, "sort_savefiles_enable": "false"}
    (host.folder / "quest.srm").write_bytes(b"\7" * 0x2000)
    with playing(host) as rig:
        assert "does not show this game's save memory" in rig.attempt("mcp.save_state()").text
        rig.run("mcp.press('Start')")
        assert rig.copies()[7]["maker"] == "person"


def test_a_zipped_game_has_its_rom_and_its_states(host):
    with zipfile.ZipFile(host.folder / "packed.zip", "w") as archive:
        archive.write(host.rom, "inner.nes")
    host.rom = host.folder / "packed.zip"
    with playing(host) as rig:
        assert rig.run("mcp.info().rom_hash, mcp.disassemble('03:C000', 1)[1].code").values == ("AE99ECC3", "sei")
        assert rig.run("mcp.save_state() mcp.press('A') mcp.load_state() return mcp.read(0xA2)").value == 100


def test_a_freeze_ends_with_its_game_and_the_side_process_with_retroarch(host):
    with playing(host) as rig:
        rig.run("mcp.freeze(0xA2, 50)")
        for _ in range(2):  # 1.22 asks for it twice.
            host.tell("CLOSE_CONTENT")
        wait_for(lambda: "no game is loaded" in rig.attempt("mcp.read(0xA2)").text)
        assert rig.run("#mcp.callbacks()").value == 0
        host.emulator.kill()
        assert host.process.wait(20) == 0
        assert not Cards(host.home).all()


def test_settings_are_read_as_retroarch_reads_them(tmp_path):
    file = tmp_path / "retroarch.cfg"
    file.write_bytes(b'\xef\xbb\xbfa = "x # y"  # why\r\n# b = "no"\r\n b=7 # seven\r\nc = ""\r\na = "later"\r\n')
    assert retroarch_files.read_settings(file) == {"a": "x # y", "b": "7", "c": ""}
