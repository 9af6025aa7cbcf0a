"""Turns machine code into assembly text. Each CPU's file in the bridge says how."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any, Literal

from emulua.services import sm83

_LONGEST = 4  # bytes in the longest instruction of any of these CPUs
_REP, _SEP = 0xC2, 0xE2
_M_FLAG, _X_FLAG = 0x20, 0x10
_INDEX_IMMEDIATES = {0xA0, 0xA2, 0xC0, 0xE0}  # ldy, ldx, cpy, cpx
# Branches, jsr, jmp, per, bra and brl: their 16-bit targets lie in the instruction's own bank.
_NEAR_JUMPS = {*range(0x10, 0x100, 0x20), 0x20, 0x4C, 0x62, 0x80, 0x82}

_COMBINED_6502 = ("slo", "rla", "sre", "rra", "sax", "lax", "dcp", "isc")
_IMMEDIATE_6502 = ("anc", "anc", "alr", "arr", "ane", "lax", "axs", "sbc")
_ODD_6502 = {0x93: "sha", 0x9B: "tas", 0x9C: "shy", 0x9E: "shx", 0x9F: "sha", 0xBB: "las"}
_ADDRESSING_6502 = ("({byte}, x)", "{byte}", "#{byte}", "{word}", "({byte}), y", "{byte}, x", "{word}, y", "{word}, x")

# capstone has no ARMv4T mode, so without this it would read data as instructions of later processors.
_CONDITION = "(eq|ne|hs|lo|mi|pl|vs|vc|hi|ls|ge|lt|gt|le)?"
_ARMV4T = re.compile(
    "((and|eor|sub|rsb|add|adc|sbc|rsc|orr|mov|bic|mvn|lsl|lsr|asr|ror|rrx|mul|mla|[su]mull|[su]mlal)s?"
    "|tst|teq|cmp|cmn|adr|b|bl|bx|svc|mrs|msr|swpb?|push|pop"
    "|(ldr|str)(h|b?t?)|ldrs[bh]|(ldm|stm)(da|db|ib)?)" + _CONDITION
)
_ARM_BRANCH = re.compile("bl?" + _CONDITION)
_LITERAL = re.compile(r"\[pc(?:, #(-?\w+))?\]$")


def listings(listings: list[dict[str, Any]]) -> list[list[tuple[int, int, str]]]:
    """The service. bridges/emulua/cpu/unknown.lua describes what a listing has besides its code, address and count."""
    return [disassemble(each.pop("decoder"), **each) if "decoder" in each else _plainly(**each) for each in listings]


def _plainly(
    capstone: list[str], unit: int, code: bytes, address: int, count: int, foreign: Sequence[int] = ()
) -> list[tuple[int, int, str]]:
    """For a CPU that capstone reads with no help."""
    order: Literal["big", "little"] = "big" if "BIG_ENDIAN" in capstone else "little"
    instructions: list[tuple[int, int, str]] = []
    offset = 0
    while offset + unit <= len(code) and len(instructions) < count:
        word, pc = int.from_bytes(code[offset : offset + unit], order), address + offset
        size, mnemonic, operands = _capstone(capstone[0], " ".join(capstone[1:]), code[offset : offset + 32], pc)
        if not size or word >> unit * 8 - 6 in foreign:
            size, mnemonic, operands = unit, ".word", f"0x{word:0{unit * 2}X}"
        instructions.append((pc, size, f"{mnemonic} {operands}".rstrip()))
        offset += size
    return instructions


def disassemble(
    cpu: str, code: bytes, address: int, count: int, wide_a: bool = False, wide_index: bool = False
) -> list[tuple[int, int, str]]:
    """Return (address, size, text) for up to `count` whole instructions of `code`, loaded at `address`.

    `wide_a` and `wide_index` say which of the 65816's registers are 16 bits wide at the start.
    """
    instructions: list[tuple[int, int, str]] = []
    offset = 0
    while offset < len(code) and len(instructions) < count:
        # Padding lets a cut-off instruction decode, so that its size tells it from an undefined one.
        window, pc = code[offset : offset + _LONGEST].ljust(_LONGEST, b"\xff"), address + offset
        if cpu == "6502":
            size, text = _decode_6502(window, pc, "6502")
        elif cpu == "65816":
            size, text = _decode_65816(window, pc, wide_a, wide_index)
            if window[0] in (_REP, _SEP):
                wide_a = window[0] == _REP if window[1] & _M_FLAG else wide_a
                wide_index = window[0] == _REP if window[1] & _X_FLAG else wide_index
        elif cpu == "sm83":
            size, text = sm83.decode(window, pc)
        elif cpu == "arm":
            size, text = _decode_armv4t(window, pc, "ARM", pc + 8)
        elif cpu == "thumb":
            size, text = _decode_thumb(window, pc)
        else:
            raise ValueError(f"cannot disassemble {cpu!r}: use '6502', '65816', 'sm83', 'arm' or 'thumb'")
        offset += size
        if offset <= len(code):
            instructions.append((pc, size, text))
    return instructions


@cache
def _engine(architecture: str, mode: str) -> Any:
    import capstone  # type: ignore[import-untyped]  # slow to load, and most sessions never need it

    return capstone.Cs(
        getattr(capstone, f"CS_ARCH_{architecture}"), sum(getattr(capstone, f"CS_MODE_{name}") for name in mode.split())
    )


def _capstone(architecture: str, mode: str, code: bytes, pc: int) -> tuple[int, str, str]:
    """Return the first instruction's size, mnemonic and operands; the size is 0 if it is undefined."""
    for _, size, mnemonic, operands in _engine(architecture, mode).disasm_lite(code, pc, 1):
        return size, mnemonic, operands
    return 0, "", ""


def _undocumented_6502(code: bytes) -> tuple[int, str]:
    """Games use these. Each combines the two operations beside it, and has their way of addressing."""
    operation, addressing, group = code[0] >> 5, code[0] >> 2 & 7, code[0] & 3
    if code[0] & 0x0F == 2 and (addressing or operation < 4):  # It jams the CPU.
        return 1, f".byte ${code[0]:02X}"
    if code[0] & 0x0F == 0x0A:
        return 1, "nop"
    if group == 3:
        name = _ODD_6502.get(code[0]) or (_IMMEDIATE_6502 if addressing == 2 else _COMBINED_6502)[operation]
    else:
        name = _ODD_6502.get(code[0], "nop")
    form = _ADDRESSING_6502[addressing if group == 3 else addressing or 2]
    if group >= 2 and operation in (4, 5) and addressing > 4:
        form = form.replace("x", "y")
    size = 3 if "word" in form else 2
    return size, f"{name} " + form.format(byte=f"${code[1]:02X}", word=f"${code[2]:02X}{code[1]:02X}")


def _decode_6502(code: bytes, pc: int, mode: str) -> tuple[int, str]:
    size, mnemonic, operands = _capstone("MOS65XX", f"MOS65XX_{mode}", code, pc)
    if not size:
        return _undocumented_6502(code)
    operands = re.sub("0x([0-9a-f]+)", lambda number: "$" + number[1].upper(), operands)
    return size, f"{mnemonic} {operands}".rstrip()


def _decode_65816(code: bytes, pc: int, wide_a: bool, wide_index: bool) -> tuple[int, str]:
    # capstone 5 refuses the mode with both registers narrow. No opcode depends on both widths, so
    # widening only the register that this one ignores has the same effect.
    long_m = not wide_index if code[0] in _INDEX_IMMEDIATES else wide_a
    size, text = _decode_6502(code, pc, "65816_LONG_M" if long_m else "65816_LONG_X")
    if code[0] in _NEAR_JUMPS:
        text = text.replace("$", f"${pc >> 16:02X}")
    return size, text


def _decode_thumb(code: bytes, pc: int) -> tuple[int, str]:
    first, second = int.from_bytes(code[:2], "little"), int.from_bytes(code[2:], "little")
    # The ARM7 runs bl as two instructions, so a trace stops on the second, and some games use it alone.
    if first >> 11 == 0b11111:
        return 2, f"bl lr+0x{(first & 0x7FF) * 2:X}"
    is_pair = first >> 11 == 0b11110 and second >> 11 == 0b11111
    return _decode_armv4t(code if is_pair else code[:2], pc, "THUMB", (pc + 4) & ~3)


def _decode_armv4t(code: bytes, pc: int, mode: str, literal_base: int) -> tuple[int, str]:
    size, mnemonic, operands = _capstone("ARM", mode, code, pc)
    if not _ARMV4T.fullmatch(mnemonic):
        return len(code), f"{'.word' if len(code) == 4 else '.hword'} 0x{code[::-1].hex().upper()}"

    def absolute(base: int, offset: str) -> str:
        return f"0x{(base + int(offset, 0)) & 0xFFFFFFFF:08X}"

    operands = re.sub("(?<=0x)[0-9a-f]+", lambda digits: digits[0].upper(), operands)
    if _ARM_BRANCH.fullmatch(mnemonic):
        operands = absolute(0, operands.removeprefix("#"))
    elif mnemonic == "adr":
        register, offset = operands.split("#")
        operands = register + absolute(literal_base, offset)
    else:
        operands = _LITERAL.sub(lambda literal: f"[{absolute(literal_base, literal[1] or '0')}]", operands)
    return size, f"{mnemonic} {operands}"
