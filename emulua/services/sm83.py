"""Decodes one instruction of the Game Boy's CPU, which capstone lacks, in RGBDS syntax."""

_REGISTERS = ("b", "c", "d", "e", "h", "l", "[hl]", "a")
_ARITHMETIC = ("add", "adc", "sub", "sbc", "and", "xor", "or", "cp")
_SHIFTS = ("rlc", "rrc", "rl", "rr", "sla", "sra", "swap", "srl")

# Opcodes $00-$3F and $C0-$FF, eight to a row; "-" is undefined. Operands that follow the opcode:
# {byte} and {word}, {high} in page $FF, {target} of a relative jump, {signed} and {offset} added to sp.
_LOW = """\
nop|ld bc, {word}|ld [bc], a|inc bc|inc b|dec b|ld b, {byte}|rlca
ld [{word}], sp|add hl, bc|ld a, [bc]|dec bc|inc c|dec c|ld c, {byte}|rrca
stop|ld de, {word}|ld [de], a|inc de|inc d|dec d|ld d, {byte}|rla
jr {target}|add hl, de|ld a, [de]|dec de|inc e|dec e|ld e, {byte}|rra
jr nz, {target}|ld hl, {word}|ld [hl+], a|inc hl|inc h|dec h|ld h, {byte}|daa
jr z, {target}|add hl, hl|ld a, [hl+]|dec hl|inc l|dec l|ld l, {byte}|cpl
jr nc, {target}|ld sp, {word}|ld [hl-], a|inc sp|inc [hl]|dec [hl]|ld [hl], {byte}|scf
jr c, {target}|add hl, sp|ld a, [hl-]|dec sp|inc a|dec a|ld a, {byte}|ccf"""
_HIGH = """\
ret nz|pop bc|jp nz, {word}|jp {word}|call nz, {word}|push bc|add a, {byte}|rst $00
ret z|ret|jp z, {word}|-|call z, {word}|call {word}|adc a, {byte}|rst $08
ret nc|pop de|jp nc, {word}|-|call nc, {word}|push de|sub a, {byte}|rst $10
ret c|reti|jp c, {word}|-|call c, {word}|-|sbc a, {byte}|rst $18
ldh [{high}], a|pop hl|ldh [c], a|-|-|push hl|and a, {byte}|rst $20
add sp, {signed}|jp hl|ld [{word}], a|-|-|-|xor a, {byte}|rst $28
ldh a, [{high}]|pop af|ldh a, [c]|di|-|push af|or a, {byte}|rst $30
ld hl, sp{offset}|ld sp, hl|ld a, [{word}]|ei|-|-|cp a, {byte}|rst $38"""

_PLAIN = [
    *_LOW.replace("\n", "|").split("|"),
    *("halt" if a == b == "[hl]" else f"ld {a}, {b}" for a in _REGISTERS for b in _REGISTERS),
    *(f"{name} a, {register}" for name in _ARITHMETIC for register in _REGISTERS),
    *_HIGH.replace("\n", "|").split("|"),
]
_PREFIXED = [
    *(f"{name} {register}" for name in _SHIFTS for register in _REGISTERS),
    *(f"{name} {n}, {register}" for name in ("bit", "res", "set") for n in range(8) for register in _REGISTERS),
]


def decode(code: bytes, address: int) -> tuple[int, str]:
    """Return the size and text of the instruction that opens `code`, which has at least three bytes."""
    opcode, low, high = code[:3]
    if opcode == 0xCB:
        return 2, _PREFIXED[low]
    template = _PLAIN[opcode]
    if template == "-":
        return 1, f".byte ${opcode:02X}"
    signed = (low ^ 0x80) - 0x80
    offset = f"{'-' if signed < 0 else '+'}${abs(signed):02X}"
    size = 3 if "{word}" in template else 2 if "{" in template or template == "stop" else 1
    return size, template.format(
        byte=f"${low:02X}",
        word=f"${high:02X}{low:02X}",
        high=f"$FF{low:02X}",
        target=f"${(address + 2 + signed) & 0xFFFF:04X}",
        signed=offset.removeprefix("+"),
        offset=offset,
    )
