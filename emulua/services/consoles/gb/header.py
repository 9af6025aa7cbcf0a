"""The boot ROM refuses a cartridge whose header's sum is wrong. Nothing checks that of the whole."""

_TITLE, _HEADER_SUM, _ROM_SUM = 0x134, 0x14D, slice(0x14E, 0x150)


def whole_sum(rom: bytes | bytearray) -> slice | None:
    return _ROM_SUM if len(rom) >= _ROM_SUM.stop else None


def repair(rom: bytearray) -> None:
    if whole_sum(rom):
        rom[_HEADER_SUM] = -sum(byte + 1 for byte in rom[_TITLE:_HEADER_SUM]) % 256
        rom[_ROM_SUM] = ((sum(rom) - sum(rom[_ROM_SUM])) % 0x10000).to_bytes(2)
