"""Disassembly, with the places where capstone needs help."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from emulua.services.disassembly import disassemble

# The CPU, the address, the bytes and their text.
LISTING = """\
6502  C000     a905     lda #$05
6502  C000     8da2c0   sta $C0A2
6502  C000     ad0500   lda $0005
6502  C000     b1ab     lda ($AB), y
6502  C000     d0fe     bne $C000
6502  FFFE     1002     bpl $0002
6502  C000     60       rts
6502  C000     02       .byte $02
65816 818000   80fe     bra $818000
65816 81FFFE   d002     bne $810002
65816 818000   82f0ff   brl $817FF3
65816 818000   20a2c0   jsr $81C0A2
65816 818000   6ca2c0   jmp ($C0A2)
65816 818000   22a2c005 jsl $05C0A2
65816 818000   b7ab     lda [$AB], y
65816 818000   547e01   mvn $01, $7E
sm83  0150     eaa2c0   ld [$C0A2], a
sm83  0150     e040     ldh [$FF40], a
sm83  0150     2a       ld a, [hl+]
sm83  0150     70       ld [hl], b
sm83  0150     76       halt
sm83  0150     be       cp a, [hl]
sm83  0150     20fe     jr nz, $0150
sm83  0000     1880     jr $FF82
sm83  0150     e8fe     add sp, -$02
sm83  0150     f80a     ld hl, sp+$0A
sm83  0150     1000     stop
sm83  0150     cb37     swap a
sm83  0150     cbfe     set 7, [hl]
sm83  0150     d3       .byte $D3
arm   08000000 feffffea b 0x08000000
arm   08000000 f0ffff0b bleq 0x07FFFFC8
arm   08000000 10001fe5 ldr r0, [0x07FFFFF8]
arm   08000000 00009fe5 ldr r0, [0x08000008]
arm   08000000 ab00a0e3 mov r0, #0xAB
arm   08000000 1eff2fe1 bx lr
arm   08000000 000000fa .word 0xFA000000
arm   08000000 110f6fe1 .word 0xE16F0F11
thumb 08000002 0148     ldr r0, [0x08000008]
thumb 08000002 01a0     adr r0, 0x08000008
thumb 08000002 fed0     beq 0x08000002
thumb 08000000 fff7feff bl 0x08000000
thumb 08000000 00f400f8 bl 0x07C00004
thumb 08000000 05f8     bl lr+0xA
thumb 08000000 10b5     push {r4, lr}
thumb 08000000 00b1     .hword 0xB100
thumb 08000000 8047     .hword 0x4780"""


def texts(cpu, code, count=99, **widths):
    return [text for _, _, text in disassemble(cpu, bytes.fromhex(code), 0x8000, count, **widths)]


@pytest.mark.parametrize("row", LISTING.splitlines())
def test_instruction(row):
    cpu, address, code, text = row.split(maxsplit=3)
    address, code = int(address, 16), bytes.fromhex(code)
    assert disassemble(cpu, code, address, 9) == [(address, len(code), text)]


@pytest.mark.parametrize(("cpu", "defined"), [("6502", 244), ("65816", 256), ("sm83", 245)])
def test_number_of_defined_opcodes(cpu, defined):
    assert sum(not texts(cpu, f"{opcode:02x}000000")[0].startswith(".") for opcode in range(256)) == defined


@pytest.mark.parametrize("wide_a", [False, True])
@pytest.mark.parametrize("wide_index", [False, True])
def test_65816_immediates_have_their_registers_width(wide_a, wide_index):
    def size(opcode):
        return disassemble("65816", bytes([opcode, 0, 0]), 0, 1, wide_a, wide_index)[0][1]

    assert {size(opcode) for opcode in range(0x09, 0x100, 0x20)} == {2 + wide_a}
    assert {size(opcode) for opcode in (0xA0, 0xA2, 0xC0, 0xE0)} == {2 + wide_index}


def test_65816_follows_rep_and_sep():
    listing = texts("65816", "c230 a93412 e220 a912 a23412 e210 a212")
    assert [text for text in listing if text[0] == "l"] == [
        "lda #$1234",
        "lda #$12",
        "ldx #$1234",
        "ldx #$12",
    ]


def test_thumb_2_does_not_swallow_or_change_what_follows():
    assert texts("thumb", "2de9 0120 08bf 0120 00f0 0120")[1::2] == ["movs r0, #1"] * 3


@pytest.mark.parametrize(
    ("cpu", "code"),
    [
        ("6502", "ea ad00"),
        ("65816", "ea 22"),
        ("sm83", "00 cb"),
        ("arm", "00000000 00"),
        ("thumb", "0120 00f0"),
    ],
)
def test_stops_before_a_cut_off_instruction(cpu, code):
    assert len(texts(cpu, code)) == 1


def test_unknown_cpu():
    with pytest.raises(ValueError, match="'z80': use '6502'"):
        texts("z80", "00")


@settings(derandomize=True, deadline=None)
@given(st.sampled_from(["6502", "65816", "sm83", "arm", "thumb"]), st.binary(max_size=64), st.integers(0, 64))
def test_any_bytes_are_covered_without_gaps(cpu, code, count):
    listing = disassemble(cpu, code, 0x8000, count)
    used = 0
    for address, size, _ in listing:
        assert address == 0x8000 + used
        used += size
    assert used <= len(code)
    assert len(listing) == count or (len(listing) < count and len(code) - used < 4)
