"""PCSX2's PINE server and its faults, over the game of tests/hosts/pcsx2.py: a counter in RAM.

Usage: pcsx2_standin.py [-bios], with the settings where PCSX2 has them. Without -bios there is no game.
"""

import configparser
import os
import socket
import struct
import sys
import threading
import time
import zipfile
from pathlib import Path

COUNTER, SERIAL, MOST_REPLY, MOST_REQUEST = 0x100000, "20270101-000000", 450_000, 650_000
DATA = Path(os.environ["XDG_CONFIG_HOME"], "PCSX2")
HAS_GAME = "-bios" in sys.argv
TEXTS = {8: "PCSX2 v2.8.2", 11: "PS2 BIOS (USA)", 12: SERIAL, 13: "00000000", 14: ""}
ram, cpu_thread = bytearray(32 << 20), threading.Lock()


def count():
    while True:
        struct.pack_into("<I", ram, COUNTER, struct.unpack_from("<I", ram, COUNTER)[0] + 1 & 0xFFFFFFFF)
        time.sleep(0.002)


def later(opcode, slot):
    """Both have answered "good" by now, whatever comes of them."""
    time.sleep(0.1)
    file = DATA / "sstates" / f"{SERIAL} (00000000).{slot:02}.p2s"
    try:
        if opcode == 9 and file.exists():
            file.replace(f"{file}.backup")
        with cpu_thread, zipfile.ZipFile(file, "w" if opcode == 9 else "r") as archive:
            if opcode == 9:
                archive.writestr("eeMemory.bin", bytes(ram), zipfile.ZIP_DEFLATED, 1)
            else:
                loaded = archive.read("eeMemory.bin")
                ram[:COUNTER] = loaded[:COUNTER]  # Requests are served while RAM is half loaded.
                time.sleep(0.2)
                ram[COUNTER:] = loaded[COUNTER:]
    except (OSError, KeyError, zipfile.BadZipFile) as error:
        print(error)


def offset_of(address):
    """Unmapped reads give zeros, and unmapped writes claim success."""
    return address & 0x1FFFFFFF if address >> 29 in (0, 4, 5) and address & 0x1FFFFFFF < len(ram) else None


def answer(request):
    """None if a command fails; those before it have happened."""
    at, reply = 0, bytearray()
    while at < len(request):
        opcode = request[at]
        if opcode > 15 or not (HAS_GAME or opcode in (8, 15)):
            return None
        if opcode < 8:
            size, offset = 1 << opcode % 4, offset_of(int.from_bytes(request[at + 1 : at + 5], "little"))
            if opcode < 4:
                reply += bytes(size) if offset is None else ram[offset : offset + size]
            elif offset is not None:
                ram[offset : offset + size] = request[at + 5 : at + 5 + size]
            at += 4 + size * (opcode >= 4)
        elif opcode in (9, 10):
            at += 1
            threading.Thread(target=later, args=(opcode, request[at])).start()
        elif opcode == 15:
            reply += struct.pack("<I", 0 if HAS_GAME else 2)
        else:
            reply += struct.pack("<I", len(TEXTS[opcode]) + 1) + TEXTS[opcode].encode() + b"\0"
        at += 1
    return reply if len(reply) + 5 < MOST_REPLY else None


def serve(client):
    """It reads whatever has arrived, answers the first request, and discards the rest."""
    while True:
        data = b""
        while len(data) < max(int.from_bytes(data[:4], "little"), 4):
            if not (more := client.recv(MOST_REQUEST)):
                return
            data += more
        reply = answer(data[4 : int.from_bytes(data[:4], "little")])
        client.sendall(struct.pack("<IB", 5 + len(reply or b""), 255 * (reply is None)) + (reply or b""))


def main():
    settings = configparser.ConfigParser()
    settings.read(DATA / "inis/PCSX2.ini")
    (DATA / "sstates").mkdir(exist_ok=True)
    path = Path(os.environ["XDG_RUNTIME_DIR"], f"pcsx2.sock.{settings['EmuCore']['PINESlot']}")
    path.unlink(missing_ok=True)
    listener = socket.create_server(str(path), family=socket.AF_UNIX, backlog=4096)
    threading.Thread(target=count, daemon=True).start()
    while True:  # One client at a time.
        with listener.accept()[0] as client:
            try:
                serve(client)
            except OSError as error:
                print(error)


if __name__ == "__main__":
    main()
