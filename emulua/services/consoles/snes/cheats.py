"""The Game Genie for the ROM, and the Pro Action Replay for anything. Only its dash tells the first from the second."""

from collections.abc import Iterator

from emulua.services.cheats import DIGIT, Cartridge, Effect, Form, Target, shuffled

_DIGITS, _HEX = "DF4709156BC8A23E", "0123456789ABCDEF"
_PLAIN, _SHUFFLED = "abcdefghijklmnopqrstuvwx", "ijklqrstopabcduvwxefghmn"


def _genie(_: Cartridge, first: str, second: str) -> list[Effect]:
    value, address = divmod(int((first + second).translate(str.maketrans(_DIGITS, _HEX)), 16), 1 << 24)
    return [Effect(int(shuffled(f"{address:024b}", _SHUFFLED, _PLAIN), 2), bytes([value]))]


def _replay(_: Cartridge, address: str, value: str) -> list[Effect]:
    return [Effect(int(address, 16), bytes.fromhex(value))]


FORMS = [Form(f"({DIGIT}{{4}})-({DIGIT}{{4}})", "-", _genie), Form(f"({DIGIT}{{6}})[-:=]?({DIGIT}{{2}})", "", _replay)]
EXAMPLES = '"C222-D4DD" (Game Genie) or "7E0DBE63" (Pro Action Replay)'


def encode(targets: list[Target]) -> Iterator[str]:
    for target in targets:
        if target.region == "rom":
            address = int(shuffled(f"{target.address:024b}", _PLAIN, _SHUFFLED), 2)
            code = f"{target.value:02X}{address:06X}".translate(str.maketrans(_HEX, _DIGITS))
            yield f"{code[:4]}-{code[4:]}"
        else:
            yield f"{0x7E0000 + target.offset if target.region == 'wram' else target.address:06X}{target.value:02X}"
