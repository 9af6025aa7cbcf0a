"""Which memory an instruction is about to touch."""

import re

import pytest

from emulua.services.disassembly import disassemble
from tests.lua import load

_, sm83 = load("cpu.sm83")
_, arm = load("cpu.arm")

SM83 = {"f": 0, "bc": 0xC012, "c": 0x12, "de": 0xC200, "hl": 0xC300, "sp": 0xDFF0}
ARM = {"r1": 0x1000, "r2": 0x10, "r3": 0x80000010, "r4": 0x1003, "r5": 0, "r13": 0x2000, "cpsr": 0x2000001F}


def access(accessor, registers, pc, code=b""):
    """Return (address, length, "r", "w" or "rw"), or None. No register may be asked for twice."""
    unread = dict(registers)
    result = accessor and accessor(lambda name: unread.pop(name.decode()), pc, lambda at: code[at - pc])
    if result:
        address, length, reads, writes = result
        return address, length, "r" * reads + "w" * writes
    return None


def sm83_access(code, **registers):
    return access(sm83.accessor(code[0]), SM83 | registers, 0x150, code)


def implied_by(text, flags):
    """The access that an SM83 instruction's assembly text describes."""
    mnemonic, _, operands = text.partition(" ")
    holds = {"nz": not flags & 0x80, "z": flags & 0x80, "nc": not flags & 0x10, "c": flags & 0x10}
    if mnemonic in ("call", "ret") and not holds.get(operands.split(",")[0], True):
        return None
    if mnemonic in ("push", "call", "rst"):
        return SM83["sp"] - 2, 2, "w"
    if mnemonic in ("pop", "ret", "reti"):
        return SM83["sp"], 2, "r"
    if not (memory := re.search(r"\[\$?(\w+)", operands)):
        return None
    address = 0xFF12 if memory[1] == "c" else SM83.get(memory[1]) or int(memory[1], 16)
    mode = "r" if operands[0] == "a" or mnemonic == "bit" else "rw"
    if mnemonic in ("ld", "ldh"):
        mode = "w" if operands[0] == "[" else "r"
    return address, 2 if operands.endswith("sp") else 1, mode


@pytest.mark.parametrize("flags", [0x00, 0x10, 0x80, 0x90])
def test_every_sm83_opcode_agrees_with_its_disassembly(flags):
    for code in [bytes([n, 0xA2, 0xC0]) for n in range(256)] + [bytes([0xCB, n]) for n in range(256)]:
        text = disassemble("sm83", code, 0x150, 1)[0][2]
        assert sm83_access(code, f=flags) == implied_by(text, flags), text


def test_sm83_stack_wraps():
    assert sm83_access(b"\xc5", sp=0) == (0xFFFE, 2, "w")


# The opcode (four digits for Thumb), the address, length and direction that it touches, and its text.
ARM_FORMS = """\
e5910004 1004     4  r  ldr r0, [r1, #4]
e5610001 fff      1  w  strb r0, [r1, #-1]!
e4910004 1000     4  r  ldr r0, [r1], #4
e6010009 1000     4  w  str r0, [r1], -sb
e5940000 1000     4  r  ldr r0, [r4]
e5150004 fffffffc 4  r  ldr r0, [r5, #-4]
e59f0010 8000018  4  r  ldr r0, [0x08000018]
e7110102 fc0      4  r  ldr r0, [r1, -r2, lsl #2]
e7d10223 8001001  1  r  ldrb r0, [r1, r3, lsr #4]
e7d10023 1000     1  r  ldrb r0, [r1, r3, lsr #32]
e7d10243 f8001001 1  r  ldrb r0, [r1, r3, asr #4]
e7d10043 fff      1  r  ldrb r0, [r1, r3, asr #32]
e7d10462 10001000 1  r  ldrb r0, [r1, r2, ror #8]
e7d10062 80001008 1  r  ldrb r0, [r1, r2, rrx]
e1c101b2 1012     2  w  strh r0, [r1, #0x12]
e11100b2 ff0      2  r  ldrh r0, [r1, -r2]
e1d400b0 1002     2  r  ldrh r0, [r4]
e1d400d0 1003     1  r  ldrsb r0, [r4]
e0d100f2 1000     2  r  ldrsh r0, [r1], #2
e1d400f0 1003     1  r  ldrsh r0, [r4]
e1040092 1000     4  rw swp r0, r2, [r4]
e1440092 1003     1  rw swpb r0, r2, [r4]
e8940007 1000     12 r  ldm r4, {r0, r1, r2}
e9910005 1004     8  r  ldmib r1, {r0, r2}
e8010005 ffc      8  w  stmda r1, {r0, r2}
e92d4010 1ff8     8  w  push {r4, lr}
4801     8000008  4  r  ldr r0, [0x08000008]
5088     1010     4  w  str r0, [r1, r2]
5288     1010     2  w  strh r0, [r1, r2]
5488     1010     1  w  strb r0, [r1, r2]
5688     1010     1  r  ldrsb r0, [r1, r2]
58a0     1010     4  r  ldr r0, [r4, r2]
5aa0     1012     2  r  ldrh r0, [r4, r2]
5c88     1010     1  r  ldrb r0, [r1, r2]
5e88     1010     2  r  ldrsh r0, [r1, r2]
5ea0     1013     1  r  ldrsh r0, [r4, r2]
6048     1004     4  w  str r0, [r1, #4]
7848     1001     1  r  ldrb r0, [r1, #1]
8048     1002     2  w  strh r0, [r1, #2]
9802     2008     4  r  ldr r0, [sp, #8]
b510     1ff8     8  w  push {r4, lr}
bd10     2000     8  r  pop {r4, pc}
c105     1000     8  w  stm r1!, {r0, r2}
c905     1000     8  r  ldm r1!, {r0, r2}"""


@pytest.mark.parametrize("row", ARM_FORMS.splitlines())
def test_arm_and_thumb_forms(row):
    opcode, address, length, mode, text = row.split(maxsplit=4)
    thumb = len(opcode) == 4
    pc = 0x08000002 if thumb else 0x08000000
    assert disassemble("thumb" if thumb else "arm", bytes.fromhex(opcode)[::-1], pc, 1)[0][2] == text
    assert access(arm.accessor(int(opcode, 16), thumb), ARM, pc) == (int(address, 16), int(length), mode)


def test_an_empty_register_list_moves_one_word():
    assert access(arm.accessor(0xE9210000, False), ARM, 0) == (0x1000 - 64, 4, "w")
    assert access(arm.accessor(0xC900, True), ARM, 0) == (0x1000, 4, "r")


@pytest.mark.parametrize("flags", range(16))
def test_arm_conditions(flags):
    n, z, c, v = (bool(flags & bit) for bit in (8, 4, 2, 1))
    tests = [z, c, n, v, c and not z, n == v, n == v and not z, True]
    for condition in range(16):
        touched = access(arm.accessor(condition << 28 | 0x05910000, False), ARM | {"cpsr": flags << 28}, 0)
        assert bool(touched) == (tests[condition // 2] != condition % 2), condition


# mov, mul, umull, a shift by a register, bx, b, an undefined one, and ARMv5's strd.
@pytest.mark.parametrize(
    "opcode",
    [0xE3A00001, 0xE0000291, 0xE0810392, 0xE1A00211, 0xE12FFF1E, 0xEAFFFFFE, 0xE7F000F0, 0xE1C100F0],
)
def test_arm_without_memory(opcode):
    assert arm.accessor(opcode, False) is None


def test_thumb_accessors_exist_for_loads_and_stores_only():
    for opcode in range(1, 0xF000, 16):
        text = disassemble("thumb", opcode.to_bytes(2, "little"), 0, 1)[0][2]
        assert bool(arm.accessor(opcode, True)) == text.startswith(("ld", "st", "push", "pop")), text
