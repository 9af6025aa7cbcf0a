"""A game has one identity, whichever emulator runs it."""

import hashlib
import json
import shutil
import zipfile
import zlib

import pytest

import emulua
from emulua import identity
from emulua.journal.reader import Journal
from tests import roms
from tests.hosts import GAMES, HOSTS, Embedded, not_on_windows
from tests.rigs import Rig, each
from tests.session import IMPORT, cli

GB, NES, SFC = ((GAMES / f"quest.{suffix}").read_bytes() for suffix in ("gb", "nes", "sfc"))
IN_LUA = IMPORT + "return import('machine.identity').of_game()"
OTHERS = [name for name, host in HOSTS.items() if host.kind != "mgba"]


def crc(data):
    return f"{zlib.crc32(data):08X}"


def sha1(data):
    return hashlib.sha1(data).hexdigest().upper()


def rewrite_journal(home, change):
    path = home.journal() / "calls.jsonl"
    path.write_text("".join(json.dumps(change(json.loads(line))) + "\n" for line in path.read_text().splitlines()))


@pytest.mark.parametrize("zipped", [None, "", "|inner", "\x01inner"])
@pytest.mark.parametrize(
    ("name", "header", "rom"),
    [
        ("a.gb", b"", GB),
        ("a.nes", NES[:16], NES[16:]),
        ("a.fds", b"FDS\x1a" + bytes(12), GB),
        ("a.lnx", b"LYNX" + bytes(60), GB),
        ("a.a78", b"\x01ATARI7800" + bytes(118), GB),
        ("a.SMC", bytes(512), SFC),
        ("a.sfc", b"", SFC),
        ("odd.gba", b"", GB + bytes(512)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_headers_and_zips_do_not_count(home, tmp_path, name, header, rom, zipped):
    path = tmp_path / (name if zipped is None else "a.zip")
    if zipped is None:
        path.write_bytes(header + rom)
    else:
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("another.gb", GB[::-1])
            archive.writestr(name, header + rom)
    for emulators_hash in (sha1(header + rom), sha1(rom), hashlib.md5(rom).hexdigest()):
        assert identity.find(home, emulators_hash, f"{path}{zipped or ''}") == crc(rom)


@pytest.mark.parametrize("name", ["rebuilt.gb", "damaged.zip", "missing.gb", "."])
def test_a_file_that_is_not_the_loaded_rom_gives_none(home, tmp_path, name):
    for wrong in ("rebuilt.gb", "damaged.zip"):
        (tmp_path / wrong).write_bytes(GB + b"!")
    assert identity.find(home, sha1(GB), str(tmp_path / name)) is None


def test_an_identity_outlasts_its_file(home, tmp_path):
    rom = shutil.copy(GAMES / "quest.gb", tmp_path)
    identity.find(home, sha1(GB), rom)
    (tmp_path / "quest.gb").write_bytes(b"a new build")
    assert identity.find(home, sha1(GB), rom) == crc(GB)


@pytest.mark.parametrize("rom", ["quest.gb", "quest.gba", "quest.nes"])
@pytest.mark.parametrize("name", each(HOSTS))
def test_every_emulator_gives_the_same_even_with_a_patch(home, tmp_path, name, rom):
    expected = crc((GAMES / rom).read_bytes()[16 * rom.endswith(".nes") :])
    with HOSTS[name](home, tmp_path, rom), emulua.connect(unsafe=True) as game:
        game.execute("mcp.patch(0x700, {mcp.read(0x700, 'u8', 'rom') ~ 0xFF}, 'rom') mcp.wait(2)")
        assert game.execute(IN_LUA).values == (expected, True)
        assert json.loads(cli(home, "list", "--json").stdout)["identity"] == expected
        assert cli(home, "list").stdout.endswith(f", identity {expected}\n")
    assert [entry.identity for entry in Journal(home.journal()).between(1, 2)] == [expected] * 2


def test_a_game_whose_file_has_changed_has_only_its_emulators_hash(home, tmp_path):
    with HOSTS["mesen-standin"](home, tmp_path) as host, emulua.connect(unsafe=True) as game:
        host.other_rom().replace(host.rom)
        assert game.execute(IN_LUA).values == (sha1(GB).lower()[-12:], False)
        assert json.loads(cli(home, "list", "--json").stdout)["identity"] is None


@pytest.mark.parametrize("name", each(OTHERS))
def test_a_recording_is_checked_on_another_emulator(home, tmp_path, name):
    with zipfile.ZipFile(tmp_path / "game.zip", "w") as archive:
        archive.write(GAMES / "quest.gb", "quest.gb")
    with HOSTS[name](home, tmp_path / "host") as host, emulua.connect() as game:
        game.execute("mcp.bytes(0x134, 4)")
    host.rom.unlink()
    shutil.rmtree(home.identities)
    check = ["replay", 1, "--check", "--rom"]
    assert cli(home, *check, tmp_path / "game.zip").stdout == "1 call(s) gave what was recorded\n"
    (tmp_path / "other.gb").write_bytes(roms.game_boy(roms.POLLING))
    assert f"({crc(GB)}) on {host.kind}, but" in cli(home, *check, tmp_path / "other.gb").stderr
    rewrite_journal(home, lambda record: {key: value for key, value in record.items() if key != "identity"})
    assert cli(home, *check, tmp_path / "game.zip").returncode == 0


def test_an_exported_test_finds_the_rom_that_its_emulator_did_not_name(home, tmp_path):
    with Embedded(home, tmp_path / "unnamed") as host, emulua.connect() as game:
        assert host.card().rom_path is None
        game.execute("1")
    with HOSTS["mesen-standin"](home, tmp_path / "named") as host, emulua.connect() as game:
        game.execute("2")
    cli(home, "export", 1, tmp_path / "test_it.py")
    assert f"rom={str(host.rom)!r}, emulator='mgba'" in (tmp_path / "test_it.py").read_text("utf-8")


def saving(name, home, folder):
    host = HOSTS[name](home, folder)
    host.rom.write_bytes(roms.game_boy(roms.SAVING))
    return host


def copy_of(rig, value):
    rig.boot().person_saves(value)
    rig.run("mcp.write(0, 99, 'u8', 'sram')")
    return rig.copies()[value]["id"]


@pytest.mark.parametrize("name", each(OTHERS))
def test_a_save_goes_to_the_same_game_in_another_emulator_and_back(home, tmp_path, name):
    with saving("mgba", home, tmp_path / "first"), emulua.connect() as game:
        from_mgba = copy_of(Rig(home, game), 11)
    with saving(name, home, tmp_path / "second"), emulua.connect() as game:
        from_other = copy_of(Rig(home, game), 12)
        assert cli(home, "saves", "--restore", from_mgba).stderr == ""
        assert Rig(home, game).saved() == 11
    shutil.rmtree(home.identities)  # As for a copy that an earlier release made.
    with emulua.launch(tmp_path / "second/quest.gb") as game:
        assert cli(home, "saves", "--restore", from_other).stderr == ""
        assert Rig(home, game).saved() == 12


@not_on_windows
def test_a_launched_games_copy_goes_to_another_emulator_only_when_told(home, tmp_path):
    mesen = saving("mesen-standin", home, tmp_path)
    with emulua.launch(mesen.rom) as game:
        copy = copy_of(Rig(home, game), 11)
    with mesen, emulua.connect() as game:
        rig = Rig(home, game).boot()
        assert f"({game.id} has this game; --emulator puts it there)" in cli(home, "saves", "--restore", copy).stdout
        assert rig.saved() != 11
        assert cli(home, "saves", "--restore", copy, "--emulator", "mesen").stderr == ""
        assert rig.saved() == 11
