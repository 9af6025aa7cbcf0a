"""The Game Genie, which reaches only the ROM; and "address:value", which emulators take for RAM too."""

from collections.abc import Iterator

from emulua.services.cheats import DIGIT, Cartridge, Effect, Form, Target, shuffled

_LETTERS = "APZLGITYEOXUKSVN"
# Address A to O, value 1 to 8 and compare s to z, each from its highest bit; "-" is set in a long code.
_PLAIN, _SHORT, _LONG = (
    "-ABCDEFGHIJKLMNO12345678stuvwxyz",
    "1678H234-IJKLABCDMNO5EFG",
    "1678H234-IJKLABCDMNOwEFGsxyz5tuv",
)
_ROM = 0x8000
#: The mappers that switch 32 KiB at a time, and those that switch 16. Others are taken to switch 8.
_WINDOWS = {
    0x8000: {0, 3, 7, 11, 13, 34, 38, 66, 79, 87, 113, 140, 185},
    0x4000: {1, 2, 10, 16, 30, 70, 71, 78, 94, 152, 159, 180, 232},
}


def _effect(cartridge: Cartridge, address: int, value: int, compare: int | None = None) -> list[Effect]:
    effect, size, header = Effect(address, bytes([value]), compare), cartridge.rom_size, cartridge.header
    if address < _ROM or not size:
        return [effect]
    mapper = header[6] >> 4 | header[7] & 0xF0 * (not any(header[12:16]) or header[7] & 12 == 8) if header else None
    window = next((window for window, mappers in _WINDOWS.items() if mapper in mappers), 0x2000)
    window = min(0x8000 if size <= 0x8000 and mapper is None else window, size)
    stays = window < 0x8000 and size > window
    # Most boards keep the last 16 KiB in place, and so have no use for them elsewhere.
    effect.offsets = list(range(address % window, size - 0x4000 if stays and size > 0x4000 else size, window))
    effect.fixed = size - (0x10000 - address) if stays and address >= 0xC000 else None
    return [effect]


def _genie(cartridge: Cartridge, *groups: str) -> list[Effect]:
    code = "".join(groups)
    bits, long = "".join(f"{_LETTERS.index(letter):04b}" for letter in code), len(code) == 8
    plain = shuffled(bits, _LONG if long else _SHORT, _PLAIN[: len(bits)])
    return _effect(cartridge, _ROM | int(plain[:16], 2), int(plain[16:24], 2), int(plain[24:], 2) if long else None)


def _raw(cartridge: Cartridge, *numbers: str) -> list[Effect]:
    return _effect(cartridge, *(int(number, 16) for number in numbers))


_SLIPS = str.maketrans("01", "OI")
_G = "[APZLGITYEOXUKSVN01]"
FORMS = [
    Form(f"({DIGIT}{{4}})[-:]({DIGIT}{{2}})(?::({DIGIT}{{2}}))?", ":", _raw),
    Form(f"(?![01-]+$)(?:({_G}{{4}})-?({_G}{{4}})|({_G}{{3}})-?({_G}{{3}}))", "", _genie, _SLIPS),
]
EXAMPLES = '"SXIOPO" or "ZEXPYGLA" (Game Genie), or "00A2:63"'


def encode(targets: list[Target]) -> Iterator[str]:
    for target in targets:
        if target.region != "rom":
            yield f"{target.address:04X}:{target.value:02X}"
            continue
        if target.address < _ROM:
            raise ValueError("the Game Genie reaches the ROM only from 0x8000 up")
        plain = f"{target.banked:b}{target.address - _ROM:015b}{target.value:08b}{target.old:08b}"
        bits = shuffled(plain, _PLAIN, _LONG if target.banked else _SHORT)
        yield "".join(_LETTERS[int(bits[at : at + 4], 2)] for at in range(0, len(bits), 4))
