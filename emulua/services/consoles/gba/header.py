"""The BIOS refuses a cartridge whose header's sum is wrong."""

_TITLE, _HEADER_SUM = 0xA0, 0xBD


def whole_sum(_rom: bytes | bytearray) -> slice | None:
    return None


def repair(rom: bytearray) -> None:
    if len(rom) > _HEADER_SUM:
        rom[_HEADER_SUM] = -(sum(rom[_TITLE:_HEADER_SUM]) + 0x19) % 256
