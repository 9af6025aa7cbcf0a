"""The CodeBreaker's unencrypted codes that set RAM."""

from collections.abc import Iterator

from emulua.services.cheats import DIGIT, Cartridge, Effect, Form, Target

_WIDTHS, _ROM = {"3": 1, "8": 2}, range(0x8000000, 0xE000000)
# These tell the device which game it has, and where to hook it.
_MASTER = "01"
_OTHERS = {
    "9": "makes the rest encrypted",
    "2": "sets bits",
    "6": "clears bits",
    "E": "adds",
    "4": "is a slide",
    "5": "copies data",
}


def _breaker(_: Cartridge, first: str, second: str) -> list[Effect]:
    kind, address = first[0], int(first[1:], 16)
    if kind in _MASTER:
        return []
    if kind not in _WIDTHS:
        raise ValueError(
            f"{first} {second} {_OTHERS.get(kind, 'is a condition')}; emulua applies only codes that begin with 3 or 8."
            " The emulator's own cheat menu takes it"
        )
    if address in _ROM:
        raise ValueError(f"{first} {second} is encrypted or mistyped: a CodeBreaker cannot write to the ROM")
    return [Effect(address & -_WIDTHS[kind], int(second, 16).to_bytes(2, "little")[: _WIDTHS[kind]])]


def _other_device(_: Cartridge, first: str, second: str) -> list[Effect]:
    raise ValueError(
        f"{first} {second} is for the GameShark or Action Replay; look for the CodeBreaker's, with 12 digits"
    )


FORMS = [
    Form(f"({DIGIT}{{8}})[-:]?({DIGIT}{{4}})", " ", _breaker),
    Form(f"({DIGIT}{{8}})[-:]?({DIGIT}{{8}})", " ", _other_device),
]
EXAMPLES = '"320000A2 0063" or "820000A4 270F" (CodeBreaker, unencrypted)'


def encode(targets: list[Target]) -> Iterator[str]:
    if targets[0].region == "rom":
        raise ValueError("a CodeBreaker cannot change the ROM; use mcp.patch and mcp.export_patch, or a place in RAM")
    left = {target.address: target.value for target in targets}
    for address in list(left):
        if address % 2 == 0 and address + 1 in left:
            yield f"8{address:07X} {left.pop(address + 1):02X}{left[address]:02X}"
        elif address in left:
            yield f"3{address:07X} {left[address]:04X}"
