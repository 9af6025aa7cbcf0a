"""Where instructions lead, against their disassembly; and backtraces of code that is hard to follow."""

import random
import re

import pytest

import emulua
from emulua.services.disassembly import disassemble
from tests import roms
from tests.hosts import GAMES, not_on_windows
from tests.lua import load

PC = 0x1230


def step_of(cpu, code, mode=None, pc=PC):
    return {key.decode(): value for key, value in cpu.decode(code, pc, mode and mode.encode()).items()}


def last_number(text):
    return int(re.findall(r"(?:\$|0x)([0-9A-F]+)", text)[-1], 16)


def check_against_text(step, size, text, kinds):
    mnemonic = text.split()[0]
    kind = next((kind.encode() for kind, pattern in kinds.items() if re.fullmatch(pattern, mnemonic)), None)
    assert (step["size"], step.get("kind")) == (size, kind), text
    if "target" in step or "operand" in step:
        assert step.get("target", step.get("operand")) == last_number(text), text


def test_every_sm83_opcode():
    _, cpu = load("cpu.sm83")
    kinds = {"call": "call|rst", "jump": "jp|jr", "return": "reti?", "illegal": r"\.byte"}
    for opcode in range(256):
        code = bytes([opcode, 0xF2, 0xC0])
        _, size, text = disassemble("sm83", code, PC, 1)[0]
        step = step_of(cpu, code)
        check_against_text(step, size, text, kinds)
        assert bool(step.get("conditional")) == bool(re.match(r"(jp|jr|call|ret) n?[zc]\b", text)), text
        if text.split()[0] in ("push", "pop"):
            assert step["stack"] == (2 if text.startswith("pop") else -2)


MOS_KINDS = {
    "call": "js[rl]",
    "jump": "jm[pl]|b(ra|rl|pl|mi|vc|vs|cc|cs|ne|eq)",
    "return": "rt[sli]",
    "trap": "brk|cop",
    "illegal": "stp",
}


@pytest.mark.parametrize("mode", ["a8i8", "a16i8", "a8i16", "a16i16"])
def test_every_65816_opcode(mode):
    _, cpu = load("cpu.w65816")
    for opcode in range(256):
        code = bytes([opcode, 0xF2, 0x01, 0x00])
        _, size, text = disassemble("65816", code, PC, 1, "a16" in mode, "i16" in mode)[0]
        check_against_text(step_of(cpu, code, mode), 2 if opcode == 0 else size, text, MOS_KINDS)


def test_every_6502_opcode():
    _, cpu = load("cpu.m6502")
    for opcode in range(256):
        code = bytes([opcode, 0xF2, 0x01])
        _, size, text = disassemble("6502", code, PC, 1)[0]
        if text.startswith(".byte"):
            assert step_of(cpu, code)["kind"] == b"illegal", hex(opcode)
        else:
            check_against_text(step_of(cpu, code), 2 if opcode == 0 else size, text, MOS_KINDS)


def test_undocumented_6502_opcodes():
    code = bytes.fromhex("4B3F CB10 A705 B705 BF3412 DF3412 0405 1A 8001 9C3412 9E3412 E305")
    assert [text for *_, text in disassemble("6502", code, PC, 20)] == [
        *("alr #$3F", "axs #$10", "lax $05", "lax $05, y", "lax $1234, y", "dcp $1234, x", "nop $05", "nop"),
        *("nop #$01", "shy $1234, x", "shx $1234, y", "isc ($05, x)"),
    ]


@pytest.mark.parametrize("mode", ["arm", "thumb"])
def test_arm_branches_and_stack_moves(mode):
    _, cpu = load("cpu.arm")
    chance, pc, checked = random.Random(1), 0x08400000, 0
    for _ in range(4000):
        code = chance.randbytes(4)
        if mode == "arm" and chance.random() < 0.1:
            code = code[:2] + chance.choice([b"\x2d\xe9", b"\xbd\xe8"])
        _, size, text = disassemble(mode, code, pc, 1)[0]
        step = step_of(cpu, code, mode, pc)
        if re.fullmatch(r"b\w* 0x\w+", text):
            is_call = re.fullmatch(r"bl(..)?", text.split()[0])
            assert (step["size"], step["target"], step["kind"] == b"call") == (size, last_number(text), bool(is_call))
            checked += 1
        elif re.fullmatch(r"(push|pop) \{.+\}", text):
            assert step["stack"] == (text.count(",") + 1) * (4 if text.startswith("pop") else -4), text
            checked += 1
    assert checked > 300


def callers_at(tmp_path, stop, **routines):
    """The main loop calls $0200. Each routine is given by its address, as `x200`."""
    rom = bytearray(roms.game_boy("F3 3E91 E040 31F0DF CD0002 18FB"))
    for place, code in routines.items():
        start, data = int(place[1:], 16), bytes.fromhex(code)
        rom[start : start + len(data)] = data
    (tmp_path / "t.gb").write_bytes(rom)
    with emulua.launch(tmp_path / "t.gb", private=True) as game:
        callers = game.execute(f"mcp.run_until({stop}) return mcp.backtrace()").value
        return [
            f"{each['pc']:X}" + "?" * each.get("guess", False) + f"x{each.get('count')}" * ("count" in each)
            for each in callers
        ]


@not_on_windows
@pytest.mark.parametrize(
    ("stop", "routines", "expected"),
    [
        # It pushes what looks like its own return address, and leaves through a pointer.
        (0x304, {"x200": "CD0003 C9", "x300": "21 1003 00 E9", "x310": "C9"}, ["200", "158"]),
        # It was reached through a pointer, and leaves through another: nothing shows that the call leads there.
        (0x313, {"x200": "CD0003 C9", "x300": "21 1003 E9", "x310": "21 2003 E9", "x320": "C9"}, ["200?", "158?"]),
        # A return address that was pushed by hand, before a jump.
        (0x300, {"x200": "01 0802 C5 21 0003 E9 C9", "x300": "C9"}, ["207", "158"]),
        # A routine that never returns.
        (0x300, {"x200": "C5 CD0003 C1 C9", "x300": "00 18FD"}, ["201", "158"]),
        # Recursion.
        (0x305, {"x200": "0603 CD0003 C9", "x300": "05 C40003 00 00 C9"}, ["301", "301", "202", "158"]),
    ],
)
def test_hard_backtraces(home, tmp_path, stop, routines, expected):
    assert callers_at(tmp_path, stop, **routines) == expected


@not_on_windows
def test_a_deep_recursion_is_counted_and_keeps_its_outer_callers(home, tmp_path):
    routines = {"x200": "0664 CD0003 C9", "x300": "05 C40003 00 00 C9"}
    assert callers_at(tmp_path, 0x305, **routines) == ["301", "301", "301x97", "202", "158"]


@not_on_windows
def test_a_label_names_only_the_code_that_it_leads_to(home):
    with emulua.launch(GAMES / "quest.gb", private=True, symbols=False) as game:
        game.execute("mcp.wait(30) mcp.label(0x21F, 'tick')")
        assert game.execute("mcp.who_writes(0xC0A8, 1)[1].at").value == "tick+0x3"
        assert game.execute("mcp.who_writes(0xC0A4, function() mcp.press('Up') end)[1].at").value is None


@not_on_windows
def test_step_over_a_call_that_goes_on_through_a_table_after_it(home, tmp_path):
    # $0300 pops its return address, and jumps to the word that lies there.
    rom = bytearray(roms.game_boy("F3 3E91 E040 31F0DF CD0003 6001 000000 18F6"))
    rom[0x300:0x305] = bytes.fromhex("E1 2A 66 6F E9")
    (tmp_path / "t.gb").write_bytes(rom)
    with emulua.launch(tmp_path / "t.gb", private=True) as game:
        assert game.execute("mcp.run_until(0x158) return mcp.step('over').pc").value == 0x160
