"""Tiny Game Boy programs, each in the cartridge of the project's own game."""

import random

from tests.hosts import GAMES

BATTERY, NO_BATTERY, WITH_CLOCK = 0x03, 0x02, 0x10

#: Waits for a scanline by polling, so that its frames end in the middle of instructions.
POLLING = "F3 3E 91 E0 40 F0 44 FE 40 20 FA 21 A2 C0 34 F0 44 FE 40 28 FA 18 EE"
#: Halts with interrupts off. From its second frame on, each `halt` meets the CPU's bug.
HALTING = "F3 3E 91 E0 40 3E 01 E0 FF 76 00 21 A2 C0 34 18 F8"
#: Halts until each frame ends.
DOZING = "F3 3E 91 E0 40 3E 01 E0 FF AF E0 0F 76 00 21 A2 C0 34 18 F5"
#: Halts until the middle of each frame, and so sleeps through its end.
NAPPING = "F3 3E 91 E0 40 3E 40 E0 45 E0 41 3E 02 E0 FF AF E0 0F 76 00 21 A2 C0 34 18 F5"
#: Halts for good.
ASLEEP = "F3 3E 91 E0 40 AF E0 FF 76 00 21 A2 C0 34 18 F8"

FRAMES, COUNTDOWN, NEXT_SAVE, COUNTING, BOOTED = 0xC000, 0xC001, 0xC002, 0xC003, 0xC0A2
#: Counts frames. When COUNTDOWN runs out, it saves NEXT_SAVE at $A000; while COUNTING is set, it copies the count
#: of frames to $A001, as a game that works in its cartridge's RAM does.
SAVING = """
    F3 3E91 E040 3E0A EA0000 AF EA01C0 EA03C0 3E64 EAA2C0
    F044 FE40 20FA 2100C0 34
    FA03C0 A7 2806 FA00C0 EA01A0
    2101C0 7E A7 2809 35 2006 FA02C0 EA00A0
    F044 FE40 28FA 18D2"""
#: Copies the seconds and minutes of the cartridge's clock to $C000, for ever.
CLOCK_READING = """
    F3 3E91 E040 3E0A EA0000
    AF EA0060 3C EA0060 3E08 EA0040 FA00A0 EA00C0 3E09 EA0040 FA00A0 EA01C0 18E0"""


def game_boy(program=None, cartridge=BATTERY, **header):
    """`header` gives other bytes by their place, as `x146=3`."""
    rom = bytearray((GAMES / "quest.gb").read_bytes())
    code = bytes.fromhex(program or "")
    rom[0x150 : 0x150 + len(code)] = code
    rom[0x147] = cartridge
    for place, byte in header.items():
        rom[int(place[1:], 16)] = byte
    rom[0x14D] = -(sum(rom[0x134:0x14D]) + 25) % 256
    return bytes(rom)


def nes(program, mapper=0, battery=False, banks=2):
    """The program lies at $C000, in the last bank, and each interrupt returns at once."""
    last = bytes.fromhex(program).ljust(0x3FF9, b"\0") + bytes.fromhex("40 F9FF 00C0 F9FF")
    header = bytes([*b"NES\x1a", banks, 0, mapper % 16 << 4 | battery << 1, mapper & 0xF0]).ljust(16, b"\0")
    return header + bytes(0x4000 * (banks - 1)) + last


#: Each has the CPU write or read an address on request. They keep the order, the address, the value and a sign of
#: life in five bytes from MAILBOX.
MAILBOX = {"gbc": 0xFF80, "nes": 0x10}
GB_SERVANT = """
    F3 3E91 E040 AF E080 3E64 E084
    F080 A7 28FB 47 F081 6F F082 67 F083 05 2003 77 1803 7E E083 AF E080 18E4"""
NES_SERVANT = "78 A900 8510 A964 8514 A510 F0FC A000 C901 D007 A513 9111 4C1EC0 B111 8513 A900 8510 4C09C0"


def banked(system):
    """A cartridge whose spare ROM is noise: an MBC5 with 16 banks and 4 of RAM, an MMC3, a LoROM or a HiROM."""
    noise = bytearray(random.Random(system).randbytes(0x40000))
    if system == "gbc":
        noise[:0x200] = game_boy(GB_SERVANT, 0x1B, x143=0xC0, x148=3, x149=3)[:0x200]
        return bytes(noise)
    if system == "nes":
        rom = bytearray(nes(NES_SERVANT, mapper=4, battery=True, banks=8))
        rom[16 : 16 + 0x1C000] = noise[:0x1C000]
        return bytes(rom)
    header = 0xFFC0 if system == "hirom" else 0x7FC0
    noise[header - 0x40 : header + 0x40] = (
        bytes.fromhex("78 80FE").ljust(0x40, b"\0")
        + b"NOISE".ljust(21)
        + bytes([0x20 + (system == "hirom"), 2, 8, 3, 1, 0, 0, 0xFF, 0xFF, 0, 0])
        + b"\x80\xff" * 16
    )
    return bytes(noise)


def asleep_gba():
    """Switches interrupts off, and halts."""
    rom = bytearray((GAMES / "quest.gba").read_bytes())
    start = 8 + 4 * int.from_bytes(rom[:3], "little")
    rom[start : start + 8] = bytes.fromhex("0000 02EF FDFF FFEA")
    return bytes(rom)


#: Copies the seven bytes of the cartridge's clock to 0x02000000, for ever.
GBA_CLOCK_READING = """
    0203A0E3 0110A0E3 B81CC0E1 0710A0E3 B61CC0E1 0110A0E3 B41CC0E1 0510A0E3 B41CC0E1 A620A0E3 0830A0E3 011002E2
    8110A0E1 041081E3 B41CC0E1 011081E3 B41CC0E1 A220A0E1 013053E2 F6FFFF1A 0510A0E3 B61CC0E1 0244A0E3 0410A0E3
    B41CC0E1 0510A0E3 B41CC0E1 B41CD0E1 021001E2 0113A0E1 A22081E1 013083E2 070013E3 0120C404 380053E3 F2FFFF1A
    0110A0E3 B41CC0E1 011AA0E3 011051E2 FDFFFF1A D8FFFFEA"""


def clock_reading_gba():
    rom, code = bytearray((GAMES / "quest.gba").read_bytes()), bytes.fromhex(GBA_CLOCK_READING)
    rom[0xAC:0xB0], rom[0xC4:0xCA] = b"AXVE", bytes(6)  # By this code, emulators give a cartridge a clock.
    rom[:4], rom[0x200 : 0x200 + len(code)] = bytes.fromhex("7E0000EA"), code
    return bytes(rom) + b"SIIRTC_V001\0"
