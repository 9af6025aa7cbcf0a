"""PCSX2 on a boot ROM of the tests' own, which only counts in RAM; or its stand-in."""

import os
import shutil
import signal
import socket
import struct
import sys
import tempfile
from pathlib import Path

from tests.hosts import HERE, Host, named_by, wait_for

COUNTER, SLOT = 0x100000, 50011
#: Both CPUs start here. The I/O processor, whose id is lower, loops; the main one counts at COUNTER, slowly.
CODE = """
    00781A40 00000000 5900412B FFFF2014 00000000 10A0083C
    0000098D 01002925 000009AD 01000A3C FFFF4A25 FEFF4015 00000000 F8FF0010 00000000"""


def boot_rom():
    files = {"EXTINFO": bytes(16) + b"20270101-000000\0", "ROMVER": b"0100AC20270101\n\0"}
    sizes = {"RESET": 0x1000, "ROMDIR": 5 * 16} | {name: len(data) for name, data in files.items()}
    directory = b"".join(struct.pack("<10sHI", name.encode(), 0, size) for name, size in sizes.items()) + bytes(16)
    return (bytes.fromhex(CODE).ljust(0x1000, b"\0") + directory + b"".join(files.values())).ljust(4 << 20, b"\0")


class Pcsx2(Host):
    """`process` is the emulator, to which a test attaches with `env`."""

    kind, needs_display = "pcsx2", True

    def __init__(self, home, folder, game=True):
        super().__init__(home, folder)
        self.game, self.data = game, self.folder / "PCSX2"
        self.runtime = Path(tempfile.mkdtemp())  # A socket's path must be short.
        self.socket = self.runtime / f"pcsx2.sock.{SLOT}"
        self.variables = {"XDG_CONFIG_HOME": str(self.folder), "XDG_RUNTIME_DIR": str(self.runtime)}
        self.env |= self.variables | {"HOME": str(self.folder)}

    def check_available(self):
        self.launcher = [named_by("EMULUA_TEST_PCSX2", "PCSX2's program")]

    def command(self):
        for folder in ("inis", "bios"):
            (self.data / folder).mkdir(parents=True, exist_ok=True)
        (self.data / "bios/counter.bin").write_bytes(boot_rom())
        (self.data / "inis/PCSX2.ini").write_text(
            "[UI]\nSettingsVersion = 1\nSetupWizardIncomplete = false\n[AutoUpdater]\nCheckAtStartup = false\n"
            f"[Filenames]\nBIOS = counter.bin\n[EmuCore]\nEnablePINE = true\nPINESlot = {SLOT}\n"
            "[EmuCore/GS]\nRenderer = 11\n[SPU2/Output]\nBackend = Null\n"
        )
        return [*self.launcher, *["-bios"] * self.game]

    def connect(self):
        client = socket.socket(socket.AF_UNIX)
        client.settimeout(10)
        try:
            client.connect(os.fspath(self.socket))
        except OSError:
            client.close()
            return None
        return client

    def ask(self, commands, client=None):
        """The status byte, and then the results."""
        own = client or wait_for(self.connect, what="PINE")
        own.sendall(struct.pack("<I", 4 + len(commands)) + commands)
        with own.makefile("rb") as stream:
            reply = stream.read(struct.unpack("<I", stream.read(4))[0] - 4)
        if not client:
            own.close()
        return reply

    def start(self):
        self.spawn()
        wait_for(lambda: any(self.ask(struct.pack("<BI", 2, COUNTER))[1:]) or not self.game, 60, "the game")
        return self

    def close(self):
        super().close()
        shutil.rmtree(self.runtime)

    def freeze(self, frozen):
        self.process.send_signal(signal.SIGSTOP if frozen else signal.SIGCONT)
        threads = Path(f"/proc/{self.process.pid}/task")
        wait_for(lambda: not frozen or all("(stopped)" in file.read_text() for file in threads.glob("*/status")))


class Pcsx2StandIn(Pcsx2):
    needs_display = False

    def check_available(self):
        self.launcher = [sys.executable, HERE / "pcsx2_standin.py"]


PINE_HOSTS = {"pcsx2-standin": Pcsx2StandIn, "pcsx2-real": Pcsx2}
