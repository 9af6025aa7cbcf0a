"""Undo, redo, rewind and last_write, case by case. test_history_walk.py mixes them."""

import pytest

from tests.rigs import NATIVE

GAME_BOY = pytest.mark.systems("gb")
pytestmark = pytest.mark.only("mgba", "mesen", "bizhawk", "libretro")
STATE = "mcp.read('health'), mcp.read('frames', 'u16'), mcp.frame(), #mcp.callbacks()"


def last_line(lua, code):
    """Notices come before it."""
    return lua.ok(code).splitlines()[-1]


@GAME_BOY
def test_undo_takes_back_whole_calls_and_names_them(lua):
    before = lua.ok(STATE)
    first = lua.call("mcp.write('health', 5) mcp.wait(3) mcp.freeze('x', 9) kept = 1", description="bad write")
    lua.ok("return mcp.read('health'), mcp.screenshot()")
    lua.error("mcp.on_frame(function() end) mcp.write('health', 6) error('halfway')", description="a failure")
    after, seq = lua.ok(STATE), first.counts["seq"]
    assert lua.ok("mcp.undo(2)") == f'[undid #{seq} "bad write", #{seq + 2} "a failure"]\n2'
    assert lua.ok(STATE) == before
    assert lua.ok("kept") == "1"
    assert lua.ok("mcp.redo(2)") == f'[redid #{seq} "bad write", #{seq + 2} "a failure"]\n2'
    assert lua.ok(STATE) == after
    assert "nothing to redo" in lua.error("mcp.redo()")
    lua.ok("mcp.undo() mcp.write('health', 7)")
    assert "since the last change" in lua.error("mcp.redo()")


@GAME_BOY
def test_undo_takes_back_a_call_that_was_stopped(lua):
    before = lua.ok(STATE)
    assert "was stopped" in lua.error("mcp.write('health', 5) mcp.wait(1e9)", timeout_ms=1500)
    lua.ok("mcp.undo()")
    assert lua.ok(STATE) == before


@GAME_BOY
def test_a_call_can_undo_its_own_changes(lua):
    lua.ok("mcp.write('health', 5)")
    assert lua.ok("mcp.write('health', 6) mcp.wait(2) mcp.undo() return mcp.read('health')").endswith("\n5")


@GAME_BOY
def test_undo_brings_back_what_was_cleared(lua):
    lua.ok("hits = 0 native.frame(function() hits = hits + 1 end, 'counter') mcp.freeze('health', 9)")
    lua.tool("clear_callbacks")
    assert "clear callbacks: all" in lua.ok("mcp.undo()")
    assert lua.ok("mcp.press('A') return hits, mcp.read('health')") == "3\n9"


@GAME_BOY
def test_undo_takes_back_native_changes(lua, host):
    look = "mcp.read(0x3000, nil, 'rom'), mcp.read(0, nil, 'sram'), mcp.read('frames', 'u16'), mcp.unpatch('all')"
    lua.ok(f"{NATIVE[host.kind]} state = native.save() mcp.wait(5)")
    before = lua.ok(look)
    reset = ["mcp.reset()"] * (host.windowless or host.kind != "mesen")  # In a window, that would end the script.
    for change in ("native.burn(0x3000, 0x5A)", "native.poke(0, 0x5A)", "native.load(state)", *reset):
        lua.ok(f"{change} mcp.wait(2)")
        lua.ok("mcp.undo()")
        assert lua.ok(look) == before, change


@GAME_BOY
@pytest.mark.only("mgba", "mesen", "bizhawk")
def test_registers_are_undone_and_redone(lua, host):
    native = {
        "mgba": "emu:writeRegister('d', 0x5A)",
        "mesen": "emu.setState({['cpu.d'] = 0x5A})",
        "bizhawk": "emu.setregister('D', 0x5A)",
    }
    lua.ok("mcp.run_until('read_pad')")
    before = lua.ok("mcp.registers()")
    for change in ("mcp.registers{d = 0x5A}", native[host.kind]):
        lua.ok(change)
        after = lua.ok("mcp.registers()")
        assert lua.ok("mcp.undo() return mcp.registers()").endswith(f"]\n{before}")
        assert lua.ok("mcp.redo() return mcp.registers()").endswith(f"]\n{after}")
        lua.ok("mcp.undo()")


@GAME_BOY
@pytest.mark.only("mgba")
def test_keys_that_the_native_api_keeps_down_are_undone(lua):
    lua.ok("emu:setKeys(16) mcp.wait(3)")
    assert lua.ok("mcp.undo() mcp.wait(3) return mcp.read('x')").endswith("\n0")
    lua.ok("emu:addKey(4) mcp.wait(3)")
    lua.ok("emu:clearKeys(16) mcp.wait(3)")
    assert lua.ok("mcp.undo() mcp.wait(3) emu:setKeys(0) return mcp.read('x')").endswith("\n6")


@GAME_BOY
def test_rewind_is_exact_and_says_how_far_it_can_go(lua):
    lua.ok("mcp.rewind()")
    lua.ok("""
        seen = {}
        for frame = 1, 130 do
          if frame % 50 == 0 then mcp.write('health', frame) end
          seen[mcp.frame()] = mcp.bytes('health', 16)
          mcp.play(frame % 7 < 3 and 'Right+A' or '.')
        end""")
    for frames in (1, 9, 1, 20, 60):
        answer = lua.ok(f"local frame = mcp.rewind({frames}) return mcp.bytes('health', 16) == seen[frame]")
        assert answer.startswith(f"[rewound {frames} frame")
        assert answer.endswith(" more]\ntrue")
    assert "the callbacks and freezes are those of then" in lua.ok("mcp.wait(1) mcp.freeze('x', 1) mcp.rewind(1)")
    most = int(lua.ok("mcp.rewind()"))
    assert f"it can go back {most}" in lua.error(f"mcp.rewind({most + 1})")


@pytest.mark.systems("gb", "gba", "nes", "sfc")
def test_last_write_finds_what_who_writes_saw(lua):
    lua.ok("mcp.rewind()")
    lua.ok("""
        watches = mcp.info().capabilities.watch
        local function hurt() mcp.wait(3) mcp.press('A') end
        start = mcp.frame()
        seen = watches and mcp.who_writes('health', hurt)[1] or hurt()
        mcp.wait(130)
        counted = 0
        native.frame(function() counted = counted + 1 end)
        mcp.spawn(function() mcp.wait(5) spawned = mcp.frame() end)""")
    look = f"return counted, mcp.bytes(0, 0x2000, mcp.info().system == 'NES' and 'rom' or 'vram'), {STATE}"
    before = lua.ok(look)
    lua.ok("hit = mcp.last_write('health')", timeout_ms=60_000)
    assert lua.ok(look) == before
    assert lua.ok("hit.old, hit.value") == "100\n93"
    assert (
        lua.ok("not watches or hit.pc == seen.pc and hit.code == seen.code and #hit.callers == #seen.callers") == "true"
    )
    assert lua.ok("local from = mcp.frame() mcp.wait(6) return counted, spawned - from").endswith("6\n5")
    assert lua.ok("mcp.rewind(mcp.frame() - hit.frame - 1) return mcp.read('health')").endswith("\n93")
    assert lua.ok("mcp.rewind(1) return mcp.read('health')").endswith("\n100")


@GAME_BOY
def test_last_write_names_a_call_and_leaves_the_history(lua):
    seq = lua.call("mcp.wait(2) mcp.write('health', 100) mcp.wait(2)", description="same value").counts["seq"]
    lua.ok("mcp.wait(1)", description="later")
    lua.ok("mcp.undo()")
    hit = lua.ok("local hit = mcp.last_write('health') return hit.call, hit.description, mcp.frame() - hit.frame")
    assert hit == f"{seq}\nsame value\n2"
    assert '"later"' in lua.ok("mcp.redo()")
    seq = lua.call("for at = 0xD000, 0xD7FF do mcp.write(at, 7) end mcp.wait(1)").counts["seq"]
    assert lua.ok("mcp.last_write(0xD001).call, mcp.last_write(0xD7FF).call") == f"{seq}\n{seq}"


@GAME_BOY
def test_last_write_says_where_it_stopped_looking(lua):
    seq = lua.call("mcp.press('A') mcp.load_state('booted') mcp.wait(3)").counts["seq"]
    assert f"false\nno write since call #{seq} loaded a state at frame" in lua.ok("mcp.last_write('health')")


@GAME_BOY
def test_last_write_from_a_stop_looks_no_further_than_that(lua):
    lua.ok("mcp.press('A') mcp.run_until('damage_store', function() mcp.press('A') end)")
    registers = lua.ok("mcp.registers()")
    assert last_line(lua, "mcp.last_write('health').value") == "93"
    assert lua.ok("mcp.registers()") == registers
    assert last_line(lua, "mcp.step() return mcp.last_write('health').value") == "86"


@GAME_BOY
def test_last_write_takes_the_last_of_a_frames_many_writes(lua):
    lua.ok("mcp.run_until('main_loop')")
    # In place of reading the pad: store each of 0 to 255 at $D000, and return.
    lua.ok("mcp.patch('read_pad', mcp.hex('0E00 79 EA00D0 0C 20F9 C9')) mcp.wait(3)")
    assert (
        last_line(lua, "local hit = mcp.last_write(0xD000) return {hit.old, hit.value, hit.registers.c}")
        == "{254, 255, 255}"
    )


@GAME_BOY
def test_a_routine_that_was_called_is_no_part_of_the_past(lua):
    lua.ok("mcp.press('A') mcp.wait(2)")
    seq = lua.call("mcp.call('heal') mcp.wait(2)").counts["seq"]
    assert lua.ok("mcp.last_write('health').call") == str(seq)
    assert lua.ok("mcp.undo() return mcp.last_write('health').value").endswith("\n93")


@GAME_BOY
@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("mcp.undo(0)", "the count"),
        ("mcp.undo(5000)", "calls can be undone"),
        ("mcp.undo{save = 'maybe'}", "save option"),
        ("mcp.rewind(-1)", "frames"),
        ("mcp.who_writes('health', function() mcp.undo() end)", "action that is being watched"),
    ],
)
def test_a_mistake_changes_nothing(lua, code, words):
    before = lua.ok(STATE)
    assert words in lua.error(code)
    assert lua.ok(STATE) == before


@GAME_BOY
def test_background_work_cannot_go_back(lua):
    assert "works only in a call" in lua.ok("mcp.spawn(function() mcp.undo() end) mcp.wait(2)")
