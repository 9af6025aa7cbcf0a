"""Cheats, patch files, a translated line, and the pictures that go with them."""

import pytest

import emulua
from tests.test_patch_files import by_them, edited, repaired, their_ips

pytestmark = pytest.mark.systems("gb", "gba", "nes", "sfc")

HURT = "mcp.press('A') return mcp.read('health')"
SYSTEMS = {".gb": "GB", ".gba": "GBA", ".nes": "NES", ".sfc": "SNES"}
#: Finds the 7 that the game subtracts.
DAMAGE = """
    local at = 0
    while mcp.read("take_damage+" .. at) ~= 7 do at = at + 1 end
    damage = "take_damage+" .. at
"""


def test_a_code_for_ram_is_a_freeze(lua, host):
    code = lua.ok("code = mcp.cheat_code('score', 4660, 'u16') return code")
    assert code == {".gb": "0134A4C0+0112A5C0", ".nes": "00A4:34+00A5:12", ".sfc": "7E00A434+7E00A512"}.get(
        host.rom.suffix, "820000A4 1234"
    )
    score = "mcp.press('Up') return mcp.read('score', 'u16')"
    assert lua.ok(f"print(mcp.cheat(code:lower()), mcp.callbacks()[1].label) {score}") == f"{code}\t{code}\n4660"
    assert lua.ok(f"mcp.clear(code) {score}") == "4960"
    lua.ok("mcp.cheat(code, 'rich')")
    assert lua.ok("mcp.undo() return mcp.read('score', 'u16'), #mcp.callbacks()").endswith("4960\n0")
    assert "is no" in lua.error("mcp.cheat(code .. ' rubbish')")
    assert lua.ok("#mcp.callbacks()") == "0"


@pytest.mark.systems("gb", "nes", "sfc")
def test_a_code_for_the_rom_is_a_patch(lua, host):
    code = lua.ok(f"{DAMAGE} code = mcp.cheat_code(damage, 2) return code")
    assert len(code) == {".gb": 11, ".nes": 8, ".sfc": 9}[host.rom.suffix]  # With a compare byte where banks switch.
    assert lua.ok(f"mcp.cheat(code) {HURT}") == "98"
    assert lua.ok("mcp.press('B') return mcp.read('health'), mcp.cheat_code(damage, 2)") == f"99\n{code}"
    assert lua.ok("mcp.patch('rom:0x3000', 1) return mcp.patches()[1].label, #mcp.patches()") == f"{code}\n2"
    assert lua.ok(f"print(mcp.unpatch(code), mcp.read('rom:0x3000')) {HURT}") == "1\t1\n92"
    lua.ok("mcp.cheat(code)")
    assert lua.ok(f"mcp.undo() {HURT}").endswith("85")


@pytest.mark.systems("gb")
def test_a_code_for_another_version_changes_nothing(lua):
    lua.ok("mcp.unpatch('all') mcp.patch(0x3000, 255)")
    assert "another version of the game" in lua.error("mcp.cheat('0163A2C0 010-00B 00A-17B-C49')")
    assert lua.ok("#mcp.patches(), #mcp.callbacks(), mcp.read('health')") == "1\n0\n100"
    assert lua.ok("mcp.cheat('010-01B') return mcp.patches()[2].parts, mcp.unpatch()") == "3\n1"  # Each bank.


@pytest.mark.only("mesen")
@pytest.mark.systems("gb", "nes", "sfc")
def test_mesens_own_engine_takes_the_codes(lua, host):
    if "StandIn" in type(host).__name__:
        pytest.skip("only the real Mesen has its cheat engine")
    genie, ram = {
        ".gb": ("gbGameGenie", "gbGameShark"),
        ".nes": ("nesGameGenie", "nesCustom"),
        ".sfc": ("snesGameGenie", "snesProActionReplay"),
    }[host.rom.suffix]
    for place, value, kind, left in [("damage", 2, genie, "98\n99"), ("'health'", 50, ram, "50\n50")]:
        play = (
            "mcp.wait(2) mcp.press('A') local hurt = mcp.read('health') mcp.press('B') return hurt, mcp.read('health')"
        )
        lua.ok(f"mcp.load_state('booted') {DAMAGE} code = mcp.cheat_code({place}, {value})")
        try:
            theirs = lua.ok(f"emu.addCheat(emu.cheatType.{kind}, code) {play}")
        finally:
            lua.ok("emu.clearCheats()")
        assert lua.ok(f"mcp.load_state('booted') mcp.cheat(code) {play}") == left
        # An NES code for RAM changes only what the game reads, and the game stores what it makes of that.
        assert theirs == ("43\n51" if kind == "nesCustom" else left)
        lua.ok("mcp.clear() mcp.unpatch('all')")


def test_patches_and_the_rom_leave_as_files(lua, host):
    original, work = host.rom.read_bytes(), lua.home.work
    at = int(lua.ok(f"{DAMAGE} mcp.patch(damage, 9) return mcp.patch(damage, 2).rom_offset"))
    header = 16 * (host.rom.suffix == ".nes")
    wanted = edited(original, [(header + at, b"\2")])
    lua.ok("mcp.export_patch('hack.ips') mcp.export_patch('hack.BPS') mcp.export_rom('hack.rom')")
    assert [by_them((work / name).read_bytes(), original, work) for name in ("hack.ips", "hack.BPS")] == [wanted] * 2
    assert (work / "hack.rom").read_bytes() == repaired(SYSTEMS[host.rom.suffix], wanted, header)
    lua.ok("mcp.patch(damage, 3) mcp.export_rom('hack.rom') mcp.unpatch('all')")
    for name in ("hack.ips", "hack.BPS"):
        assert lua.ok(f"mcp.load_state('booted') print(mcp.apply_patch('{name}').changed_bytes) {HURT}") == "1\n98"
        assert "already" in lua.error(f"mcp.apply_patch('{name}')")
        assert lua.ok("mcp.patches()[1].label, mcp.unpatch()") == f"{name}\n0"
    (work / "mine.rom").write_bytes(original)
    assert "the game's own ROM" in lua.error("mcp.patch(damage, 1) mcp.export_rom('mine.rom')")
    assert (work / "mine.rom").read_bytes() == host.rom.read_bytes() == original


def test_a_patch_that_does_not_fit_changes_nothing(lua, host):
    original, work = host.rom.read_bytes(), lua.home.work
    larger = edited(original, [(0x700, b"new")]) + b"\1" * len(original)
    (work / "larger.ips").write_bytes(patch := their_ips(original, larger))
    (work / "cut.ips").write_bytes(patch[:-5])
    lua.ok("mcp.patch('rom:0x710', 1) mcp.export_patch('other.bps') mcp.unpatch() mcp.patch('rom:0x720', 1)")
    assert "{to = name}" in lua.error("mcp.apply_patch('larger.ips')")
    assert "ends early" in lua.error("mcp.apply_patch('cut.ips')")
    assert lua.ok("#mcp.patches()") == "1"
    assert lua.ok("mcp.apply_patch('other.bps') return mcp.read('rom:0x710'), mcp.read('rom:0x720')") == "1\n1"
    lua.ok("mcp.unpatch('all') mcp.apply_patch('larger.ips', {to = 'larger.rom'})")
    assert (work / "larger.rom").read_bytes() == larger


@pytest.mark.systems("gb", "gba")
def test_a_line_is_made_longer(lua, host):
    lua.ok("old = mcp.find_text('THE DRAGON')[1] new = mcp.encode('A DRAGON GUARDS THE OLD GOLD<FF>', 'quest.tbl')")
    assert lua.ok("mcp.encode('THE GOLD', old) == mcp.bytes('story_text+18', 8)") == "true"
    assert "lacks '!' (U+0021), character 5" in lua.error("mcp.encode('GOLD!', 'quest.tbl')")
    lua.ok(
        """
        local room, pointer = mcp.free_space(#new, old)[1], mcp.references(old)[1]
        assert(mcp.bytes(room, room.length) == ("\\xFF"):rep(room.length))
        mcp.patch(room, new)
        for nth, offset in ipairs(pointer.pointer_bytes) do
          mcp.patch(offset, room.address >> 8 * (nth - 1) & 255, "rom")
        end
        mcp.export_rom("longer" .. mcp.info().rom:match("%.%a+$"))""".replace(
            'mcp.info().rom:match("%.%a+$")', f"'{host.rom.suffix}'"
        )
    )
    assert lua.ok("#mcp.find(new), #mcp.find(new:sub(1, 8))") == "1\n1"
    with emulua.launch(lua.home.work / f"longer{host.rom.suffix}", private=True) as game:
        rows = game.execute("mcp.wait(30) return mcp.tilemap().rows").value
    assert all(words in str(rows) for words in ("80 BF 83 91 80 86 8E 8D BF", "BF 8E 8B 83 BF 86"))


@pytest.mark.systems("gb")
def test_pictures_and_their_arguments(lua):
    whole = lua.call("mcp.wait(2) mcp.screenshot()").pictures[0].convert("RGB")
    part = lua.call("mcp.screenshot{x = 40, y = 8, width = 80, height = 8}").pictures[0].convert("RGB")
    assert part.resize((80, 8), 0).tobytes() == whole.resize((160, 144), 0).crop((40, 8, 120, 16)).tobytes()
    assert lua.call("mcp.screenshot{150, 140, 99, 99}").pictures[0].size == (250, 100)
    assert "outside the screen, which has 160x144" in lua.error("mcp.screenshot{160, 0, 8, 8}")
    shown = lua.call("mcp.tiles('rom:0x400', 32, {depth = 1, columns = 8})")
    assert (shown.text, len(shown.pictures)) == (
        '{{count = 32, depth = 1, place = "rom:0x400", rom_offset = 0x0400}}',
        1,
    )
    assert "a depth of 1 or 2" in lua.error("mcp.tiles('rom:0', 1, {depth = 4})")
    assert "no memory that holds tiles" in lua.error("mcp.tiles(0xFF40)")
