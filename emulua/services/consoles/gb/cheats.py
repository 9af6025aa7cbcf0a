"""The Game Genie for the ROM, and the GameShark for RAM."""

from collections.abc import Iterator

from emulua.services.cheats import DIGIT, Cartridge, Effect, Form, Target

_BANK, _COMPARE_KEY = 0x4000, 0xBA
#: For a GameShark code that names a bank: its first digit, and the region's first address and size of bank.
_BANKED = {"sram": (0x8, 0xA000, 0x2000), "wram": (0x9, 0xD000, 0x1000)}


def _genie(cartridge: Cartridge, *groups: str) -> list[Effect]:
    digits = "".join(groups)
    effect = Effect(int(digits[5] + digits[2:5], 16) ^ 0xF000, bytes.fromhex(digits[:2]))
    if effect.address >= 2 * _BANK:
        raise ValueError(f"{'-'.join(groups)} is mistyped: a Game Genie code's sixth digit is 8 to F")
    if digits[6:]:
        hidden = int(digits[6] + digits[8], 16)
        effect.compare = (hidden >> 2 | hidden << 6) & 0xFF ^ _COMPARE_KEY
    effect.offsets = list(range(effect.address, cartridge.rom_size if effect.address >= _BANK else _BANK, _BANK))
    return [effect]


def _shark(_: Cartridge, *groups: str) -> list[Effect]:
    code = "".join(groups)
    kind, value, low, high = bytes.fromhex(code)
    effect = Effect(high << 8 | low, bytes([value]))
    if effect.address < 2 * _BANK or kind >> 4 not in (0, 8, 9):
        raise ValueError(f"{code} is mistyped: a GameShark code begins with 0, 8 or 9, and ends with 80 to FF")
    for region, (_digit, first, size) in _BANKED.items():
        if kind >= 0x80 and first <= effect.address < first + size:
            effect.region, effect.offset = region, max(kind & 15, region == "wram") * size + effect.address - first
    return [effect]


FORMS = [
    Form(f"({DIGIT}{{3}})-?({DIGIT}{{3}})(?:-?({DIGIT}{{3}}))?", "-", _genie),
    Form(f"({DIGIT}{{2}})-?({DIGIT}{{2}})-?({DIGIT}{{4}})", "", _shark),
]
EXAMPLES = '"00A-17B-C49" (Game Genie) or "0163A2C0" (GameShark)'


def encode(targets: list[Target]) -> Iterator[str]:
    for target in targets:
        if target.region != "rom":
            digit, _, size = _BANKED.get(target.region or "", (0, 0, 0))
            kind = digit << 4 | target.offset // size if target.banked and size else 1
            yield bytes([kind, target.value, *target.address.to_bytes(2, "little")]).hex().upper()
            continue
        address, keyed = f"{target.address ^ 0xF000:04X}", target.old ^ _COMPARE_KEY
        high, low = divmod((keyed << 2 | keyed >> 6) & 0xFF, 16)
        code = f"{target.value:02X}{address[1]}-{address[2:]}{address[0]}"
        yield f"{code}-{high:X}{high ^ 8:X}{low:X}" if target.banked else code
