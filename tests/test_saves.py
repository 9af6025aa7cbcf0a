"""The battery rule, the copies, and the saves of launched emulators."""

import datetime
import json
import subprocess
import sys
import zipfile

import pytest

import emulua
from emulua.link.cards import Cards
from tests import roms
from tests.hosts import GAMES, HOSTS, not_on_windows, wait_for
from tests.hosts.side import ALL_HOSTS, SIDE_HOSTS
from tests.rigs import WINDOWS, Rig, each, rig_on
from tests.session import Session, cli

BIZHAWKS = each(["bizhawk-real", "bizhawk-standin"])


@pytest.fixture(scope="module", params=each(ALL_HOSTS))
def rig(request, tmp_path_factory):
    with rig_on(request.param, tmp_path_factory.mktemp("saves")) as made:
        yield made.boot()


def test_a_load_spares_the_persons_save_unless_told(rig):
    rig.person_saves(10)
    rig.run("mcp.save_state('ten')")
    rig.person_saves(11)
    refusal = rig.attempt("mcp.load_state('ten')").text
    assert 'save = "keep"' in refusal
    assert 'save = "restore"' in refusal
    assert "valid: keep, restore" in rig.attempt("mcp.load_state('ten', {save = true})").text
    assert "kept as it is" in rig.run("mcp.load_state('ten', {save = 'keep'})").notices[0]
    assert rig.saved() == 11
    rig.run("mcp.load_state('ten', {save = 'restore'})")
    assert rig.saved() == 10
    copy = rig.copies()[11]
    assert copy["maker"] == "person"
    assert copy["id"] in cli(rig.home, "saves").stdout
    assert cli(rig.home, "saves", "--restore", copy["id"]).returncode == 0
    assert rig.saved() == 11
    assert not rig.attempt("mcp.load_state('ten')").ok


def test_a_load_takes_back_what_snippets_did_to_the_save(rig):
    rig.person_saves(20)
    rig.run("mcp.save_state() mcp.release()")
    rig.snippet_saves(21)
    rig.run("mcp.write(0, 22, 'u8', 'sram')")
    rig.run("mcp.hold() mcp.load_state()")
    assert rig.saved() == 20


@pytest.mark.parametrize(
    ("value", "change"),
    [
        (30, "native.load(old)"),
        (31, "mcp.write(0, 99, 'u8', 'sram')"),
        (32, "mcp.write(0xA000, 99)"),
        (33, "mcp.freeze(0xA000, 99) mcp.wait(1) mcp.clear()"),
        (34, "native.poke(0, 99)"),
        (35, f"mcp.write({roms.NEXT_SAVE}, 99) mcp.write({roms.COUNTDOWN}, 1) mcp.wait(2)"),
    ],
)
def test_every_way_to_change_a_save_leaves_a_copy(rig, value, change):
    rig.snippet_saves(99)
    rig.run("old = native.save()")
    rig.person_saves(value)
    changed = rig.run(change)
    assert rig.saved() == 99
    assert value in rig.copies()
    natively = value == 30 and rig.host.kind not in SIDE_HOSTS
    assert any("native load replaced the battery save" in notice for notice in changed.notices) == natively
    rig.snippet_saves(98)  # After a native load, mGBA writes its file again only once the game has saved.
    rig.run("mcp.wait(20)")


def test_a_callback_that_writes_later_copies_the_newer_save(rig):
    rig.run(f"""mcp.write({roms.NEXT_SAVE}, 40) mcp.write({roms.COUNTDOWN}, 130) mcp.release()
        mcp.on_frame(function() if mcp.read(0, "u8", "sram") == 40 then native.poke(0, 41) end end)""")
    wait_for(lambda: rig.saved() == 41)
    rig.run("mcp.clear() mcp.hold()")
    assert 40 in rig.copies()


def test_with_no_room_for_a_copy_nothing_changes(rig):
    rig.person_saves(50, then="")
    aside = rig.home.saves.rename(rig.home.root / "aside")
    try:
        for code in ("mcp.write(0, 1, 'u8', 'sram')", "mcp.wait(1)"):
            assert "no copy of the battery save could be written" in rig.attempt(code).text
    finally:
        aside.rename(rig.home.saves)
    assert rig.saved() == 50
    rig.run("mcp.hold()")


def test_the_copies_have_a_cap_and_each_days_first_goes_last(rig):
    rig.person_saves(60)
    rig.run("mcp.wait(1)")
    (index,) = rig.home.saves.glob("*.txt")
    today, yesterday = (str(datetime.date.today() - datetime.timedelta(days)) for days in (0, 1))
    index.write_text(index.read_text().replace(today, yesterday))
    before = rig.copies()
    first = next(iter(before))
    rig.person_saves(61)
    rig.run("for n = 1, 120 do mcp.write(0, {100 + n % 100, n}, 'u8', 'sram') mcp.wait(1) end")
    assert len(index.read_text().splitlines()) == len({line[20:36] for line in index.read_text().splitlines()}) == 100
    assert len(list(rig.home.saves.glob("*.sav"))) == 100
    assert {first, 60, 61} <= set(rig.copies())


@pytest.mark.parametrize("cartridge", [roms.BATTERY, roms.NO_BATTERY])
@pytest.mark.parametrize("name", each([*HOSTS, "libretro"]))
def test_a_load_gives_the_whole_machine(tmp_path, name, cartridge):
    with rig_on(name, tmp_path, roms.game_boy(roms.SAVING, cartridge)) as rig:
        rig.boot().run(f"mcp.write({roms.COUNTING}, 1) mcp.wait(2) mcp.release()")
        counts = f"return mcp.read({roms.FRAMES}) - mcp.read(1, 'u8', 'sram')"
        assert rig.run("mcp.save_state() mcp.wait(9) mcp.load_state() " + counts).value == 0
        start = rig.run("1").frame
        wait_for(lambda: rig.run("1").frame > start + 3)
        later = rig.attempt("mcp.load_state() " + counts)
        assert later.text == "0" if cartridge == roms.NO_BATTERY else 'save = "keep"' in later.text
        assert bool(rig.copies()) == (cartridge == roms.BATTERY)


def test_a_state_that_does_not_name_its_battery_follows_the_rule(rig):
    rig.person_saves(70)
    rig.run("mcp.save_state('older format')")
    (file,) = (rig.home.root / "states").glob("older*")
    file.write_bytes(file.read_bytes().replace(b"battery", b"unknown").replace(b"persons", b"unnamed"))
    assert rig.run("mcp.wait(2) mcp.load_state('older format')").notices == []
    rig.person_saves(71)
    frames = rig.run(f"mcp.read({roms.FRAMES})").value
    assert 'save = "keep"' in rig.attempt("mcp.load_state('older format')").text
    assert (rig.saved(), rig.run(f"mcp.read({roms.FRAMES})").value) == (71, frames)


@pytest.mark.parametrize("name", each(WINDOWS))
def test_the_battery_file_ends_with_the_persons_save(tmp_path, name):
    with rig_on(name, tmp_path) as rig:
        rig.boot().run("mcp.save_state()")
        rig.person_saves(80)
        assert not rig.attempt("mcp.load_state()").ok
        rig.run("mcp.load_state{save = 'keep'} mcp.wait(20) mcp.release()")
        rig.host.quit(rig.game)
        assert rig.host.battery_file().read_bytes()[0] == 80


#: Copies a routine to $0300, which writes $00 to the flash chip at $8000 whenever $01 is set.
FLASHING = """
    78 A240 BD10C0 9D0003 CA 10F7 4C0003 EA
    A501 F0FC A901 8D00C0 A9AA 8D5595 A900 8D00C0 A955 8DAAAA A901 8D00C0 A9A0 8D5595
    A900 8D00C0 A500 8D0080 A900 8501 4C0003"""


@pytest.mark.xdist_group("rig-mesen-core")
@pytest.mark.parametrize("mapper", [30, 159])
def test_mesens_saves_that_scripts_cannot_see(home, tmp_path, mapper):
    host = HOSTS["mesen-core"](home, tmp_path, "quest.nes")
    rom = bytearray(roms.nes(FLASHING if mapper == 30 else "4C00C0", mapper, battery=True, banks=8))
    rom[16] = 0xFF
    host.rom.write_bytes(rom)
    look = "return mcp.read(0, 'u8', 'rom'), mcp.read(0)"
    with host, emulua.connect() as game:
        game.execute("mcp.hold() mcp.wait(5) mcp.save_state('old') mcp.wait(5) mcp.load_state('old')")
        game.execute("mcp.write(0, 7) mcp.write(1, 1) mcp.release()")
        start = game.execute("1").frame
        wait_for(lambda: game.execute("1").frame > start + 2)
        saved = game.execute("mcp.hold()" + look).values
        assert saved == (7 if mapper == 30 else 0xFF, 7)
        assert "may have written its battery save" in Rig(home, game).attempt("mcp.load_state('old')").text
        assert "cannot be kept apart" in Rig(home, game).attempt("mcp.load_state('old', {save = 'keep'})").text
        assert game.execute("mcp.load_state('old', {save = 'restore'})" + look).values == (0xFF, 0)
        newest = json.loads(cli(home, "saves", "--json").stdout.splitlines()[-1])
        assert cli(home, "saves", "--restore", newest["id"]).returncode == 0
        assert game.execute(look).values == saved


def test_mesen_as_a_super_game_boy(home, tmp_path):
    host = HOSTS["mesen-core"](home, tmp_path)
    host.rom.write_bytes(roms.game_boy(roms.SAVING, x146=3, x14B=0x33))
    firmware = bytearray((GAMES / "quest.sfc").read_bytes().ljust(0x40000, b"\0"))
    firmware[0x7FC0:0x7FD7] = b"Super GAMEBOY        \x20\xe3"
    (tmp_path / "home" / "Firmware").mkdir(parents=True)
    (tmp_path / "home" / "Firmware" / "SGB1.sfc").write_bytes(firmware)
    with host, emulua.connect() as game:
        assert game.execute("mcp.info().system").value == "SNES"
        game.execute("mcp.hold() emu.write(0, 1, emu.memType.gbCartRam) mcp.save_state()")
        game.execute("emu.write(0, 2, emu.memType.gbCartRam) mcp.load_state{save = 'keep'}")
        assert game.execute("emu.read(0, emu.memType.gbCartRam)").value == 2
        assert Rig(home, game).copies()


#: Has BizHawk show the cartridge's RAM as a PlayStation's memory card.
AS_MEMORY_CARD = """
    local function rename(name) return name == "Memcard 1" and "CartRAM" or name end
    local list = memory.getmemorydomainlist
    emu.getsystemid = function() return "PSX" end
    for name, fn in pairs(memory) do
      memory[name] = function(...)
        local arguments = table.pack(...)
        for at = 1, arguments.n do arguments[at] = rename(arguments[at]) end
        return fn(table.unpack(arguments, 1, arguments.n))
      end
    end
    function memory.getmemorydomainlist()
      local names = {}
      for at, name in pairs(list()) do names[at] = name == "CartRAM" and "Memcard 1" or name end
      return names
    end"""


@pytest.mark.parametrize("name", BIZHAWKS)
def test_bizhawks_memory_cards(tmp_path, name):
    with rig_on(name, tmp_path, prelude=AS_MEMORY_CARD) as rig:
        rig.boot().run("mcp.save_state()")
        rig.saved = lambda: rig.run("mcp.read(0, 'u8', 'Memcard 1')").value
        rig.person_saves(90)
        assert 'save = "keep"' in rig.attempt("mcp.load_state()").text
        assert rig.saved() == 90


@pytest.mark.parametrize("name", BIZHAWKS)
def test_bizhawks_movie_and_settings(home, tmp_path, name):
    host = HOSTS[name](home, tmp_path)
    with zipfile.ZipFile(tmp_path / "run.bk2", "w") as movie:
        movie.writestr("Header.txt", "MovieVersion BizHawk v2.0.0\nPlatform GB\nCore Gambatte\n")
        keys = "LogKey:#Up|Down|Left|Right|Start|Select|B|A|Power|"
        movie.writestr("Input Log.txt", f"[Input]\n{keys}\n" + "|.........|\n" * 5000 + "[/Input]\n")
    host.switches = [f"--movie={tmp_path / 'run.bk2'}"]
    with host, Session(home) as lua, Session(home, "--unsafe") as person:
        lua.ok("mcp.hold() mcp.wait(5) mcp.save_state() savestate.save('native') mcp.wait(5) mcp.load_state()")
        assert "a movie is playing" in lua.error("mcp.press('A')")
        person.ok("movie.setreadonly(false)")
        for code in ("mcp.load_state()", "savestate.load('native')", "savestate.loadslot(1)"):
            assert "a load would cut it" in lua.error(code)
        for code in ("mcp.reset()", "client.reboot_core()"):
            assert "a movie is open" in lua.error(code)
        for code in ("client.opentasstudio()", "client.addcheat('')", "movie.stop()", "tastudio.submitinputchange()"):
            assert "the sandbox refuses" in lua.error(code)
        assert "a load would cut it" in cli(home, "replay", "1", "--check").stderr
        assert lua.ok("movie.length()") == "5000"


# Launched emulators

LAUNCHABLE = ["mgba", "mesen-core", "mesen-standin", "bizhawk-real", "bizhawk-standin", "libretro"]


@pytest.fixture(params=each(LAUNCHABLE))
def installed(request, home, tmp_path, monkeypatch):
    """A host that emulua can launch, with its ROM in a folder of its own."""
    host = ALL_HOSTS[request.param](home, tmp_path / "installed")
    host.rom = tmp_path / "roms" / "Zoë's game.gb"
    host.rom.parent.mkdir()
    host.rom.write_bytes(roms.game_boy(roms.SAVING))
    if host.needs_display:
        host.start_display()
    monkeypatch.setenv("DISPLAY", host.env.get("DISPLAY", ":none"))
    monkeypatch.delenv("EMULUA_MESEN", raising=False)
    if not host.windowless:
        cli(home, "setup", f"--{host.kind}", host.install())
    yield host
    host.close()


def test_a_launched_emulator_keeps_its_saves(home, installed):
    def launch(**options):
        return emulua.launch(installed.rom, installed.kind, **options)

    cli(home, "launch", installed.rom, "--emulator", installed.kind)
    with emulua.connect() as game:
        Rig(home, game).boot().snippet_saves(1)
        game.execute("mcp.save_state('one')")
    assert cli(home, "stop").returncode == 0
    script = f"""import emulua, time
from tests.rigs import Rig
rig = Rig(None, emulua.launch({str(installed.rom)!r}, {installed.kind!r})).boot()
before = rig.saved()
rig.snippet_saves(2)
rig.run('mcp.write(0xA001, 0x42)')
print(before, flush=True)
time.sleep(60)"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, cwd=GAMES.parent) as client:
        assert client.stdout.readline().strip() == b"1"
        client.kill()
    wait_for(lambda: not Cards(home).all() and not list(home.scratch.iterdir()))
    with launch(private=True) as game:
        throwaway = Rig(home, game).boot()
        assert throwaway.run("mcp.bytes(0, 2, 'sram')").value != b"\2\x42"
        throwaway.snippet_saves(3)
    assert not Cards(home).all()
    with launch() as game:
        rig = Rig(home, game).boot()
        assert rig.saved() == 2
        assert rig.run("mcp.load_state('one') return mcp.read(0, 'u8', 'sram')").value == 1
    assert list(installed.rom.parent.iterdir()) == [installed.rom]
    assert not list(installed.folder.rglob("*.SaveRAM"))


def test_a_launch_starts_with_the_persons_save_and_never_writes_it(home, installed):
    persons = {
        "mgba": installed.rom.with_suffix(".sav"),
        "libretro": installed.rom.with_suffix(".srm"),
        "mesen": installed.folder / "Saves" / f"{installed.rom.stem}.srm",
        "bizhawk": installed.folder / "Gameboy" / "SaveRAM" / f"{installed.rom.stem}.SaveRAM",
    }[installed.kind]
    persons.parent.mkdir(parents=True, exist_ok=True)
    for written, expected in ((5, 5), (None, 105), (7, 7)):
        if written:
            persons.write_bytes(content := bytes([written]).ljust(0x2000, b"\1"))
        with emulua.launch(installed.rom, installed.kind) as game:
            rig = Rig(home, game).boot()
            assert rig.saved() == expected
            rig.snippet_saves(expected + 100)
        assert persons.read_bytes() == content
    kept = [file.read_bytes()[:1] for file in home.saves.rglob("*") if file.is_file()]
    assert bytes([205]) in kept


def save_twice_and_stop(home, rom):
    rom.write_bytes(roms.game_boy(roms.SAVING))
    with emulua.launch(rom) as game:
        rig = Rig(home, game).boot()
        rig.person_saves(1)
        rig.snippet_saves(2)
    return rig


def test_a_copy_goes_into_the_next_launch(home, tmp_path):
    rom = tmp_path / "t.gb"
    rig = save_twice_and_stop(home, rom)
    assert "there is no copy 0" in cli(home, "saves", "--restore", "0").stderr
    assert "the next launch" in cli(home, "saves", "--restore", rig.copies()[1]["id"]).stdout
    with emulua.launch(rom) as game:
        assert Rig(home, game).boot().saved() == 1
    assert 2 in rig.copies()


@not_on_windows
def test_a_copy_goes_into_another_build_but_no_other_game(home, tmp_path):
    copy = save_twice_and_stop(home, tmp_path / "t.gb").copies()[1]["id"]
    for name, content, refusal in (
        ("renamed.gb", roms.game_boy(roms.SAVING, x134=ord("X")), "is a save of TINY QUEST"),
        ("namesake.gba", (GAMES / "quest.gba").read_bytes(), "is of another game"),
        ("rebuilt.gb", roms.game_boy(roms.SAVING, x3000=7), ""),
    ):
        (tmp_path / name).write_bytes(content)
        with emulua.launch(tmp_path / name) as game:
            game.execute("mcp.wait(30) mcp.press('Start') mcp.write(0, 9, nil, 'sram')")
            done = cli(home, "saves", "--restore", copy, "--emulator", game.id)
            assert refusal in done.stderr
            assert (done.returncode, Rig(home, game).saved()) == ((1, 9) if refusal else (0, 1))


@pytest.mark.parametrize("content", [b"", roms.game_boy(roms.POLLING)], ids=["emptied", "rebuilt"])
def test_a_launched_emulator_runs_on_when_its_rom_is_rewritten(home, installed, content):
    with emulua.launch(installed.rom, installed.kind) as game:
        rig, original = Rig(home, game).boot(), installed.rom.read_bytes()
        installed.rom.write_bytes(original)
        assert rig.run("1").notices == []
        with installed.rom.open("wb") as file:
            file.write(content)
        told = rig.run("mcp.wait(5) return mcp.bytes(0, nil, 'rom')")
        assert told.value == original
        assert "Zoë's game.gb has changed on disk" in told.notices[0]
        assert rig.run("1").notices == []
        assert game.client.choose(None).rom_path == str(installed.rom)
