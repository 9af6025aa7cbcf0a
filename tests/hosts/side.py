"""The hosts whose bridge runs in a side process."""

import os
import subprocess
import sys
import time

import psutil
import pytest

from emulua.hosts import retroarch_files
from emulua.launcher import cores
from tests.hosts import HOSTS, RUNNERS, Host, wait_for

SIDE = [sys.executable, "-m", "emulua.hosts"]
DEBUGGING = {"registers", "watch", "step", "coverage"}


class Libretro(Host):
    kind, windowless, systems, lacks = "libretro", True, ("gb", "gba", "nes", "sfc"), DEBUGGING

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.core = cores.require(self.home, self.rom)

    def console(self):
        log = self.home.logs / f"{self.kind}-console.log"
        return super().console() + (log.read_text() if log.exists() else "")

    def command(self):
        return [*SIDE, "libretro", self.core, self.rom, self.folder, self.folder]


class RetroArch(Libretro):
    """Debian's, in a network namespace that has only loopback, as it listens on every interface. `process` is the
    side process. Its socket is in that namespace too, so clients outside use files."""

    kind, windowless, lacks, transports = "retroarch", False, DEBUGGING | {"patches", "reset", "rewind"}, ("file",)
    port, emulator = 50355, None

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.program = os.environ.get("EMULUA_TEST_RETROARCH", "retroarch")
        self.states = self.folder / "states"
        self.config = {
            **dict.fromkeys(("video_driver", "audio_driver", "input_driver", "input_joypad_driver"), "null"),
            **dict.fromkeys(("network_cmd_enable", "network_remote_enable", "vrr_runloop_enable"), "true"),
            **dict.fromkeys(("network_remote_enable_user_p1", "network_remote_enable_user_p2"), "true"),
            "network_cmd_port": self.port,
            "network_remote_base_port": self.port + 1,
            "pause_nonactive": "false",
            "config_save_on_exit": "false",
            "menu_driver": "rgui",
            "savestate_directory": self.states,
            "libretro_directory": self.core.parent,
            "libretro_info_path": "/usr/share/libretro/info",
        }

    def start_emulator(self):
        self.states.mkdir(exist_ok=True)
        # Without a session bus, its GameMode library misuses D-Bus, which would abort.
        variables = {"HOME": str(self.folder), "PATH": os.environ["PATH"], "DBUS_FATAL_WARNINGS": "0"}
        config = retroarch_files.config_in(retroarch_files.homes(variables)[0])
        config.parent.mkdir(parents=True, exist_ok=True)
        config.write_text("".join(f'{name} = "{value}"\n' for name, value in self.config.items()))
        as_root = ["--map-root-user"] * (os.geteuid() != 0)
        if subprocess.run(["unshare", "--net", *as_root, "true"]).returncode:
            pytest.fail("RetroArch runs only in a network namespace, and this user may make none", pytrace=False)
        alone = ["unshare", "--net", *as_root, "sh", "-c", 'PATH=$PATH:/sbin ip link set lo up && exec "$@"', "sh"]
        with (self.folder / "retroarch.txt").open("ab") as log:
            command = [*alone, self.program, "-L", self.core, self.rom]
            self.emulator = subprocess.Popen(command, env=variables, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        sockets = f"/proc/{self.emulator.pid}/net/udp"
        wait_for(lambda: f":{self.port:04X} " in open(sockets).read(), what="RetroArch's port")  # noqa: SIM115
        self.inside = ["nsenter", f"--target={self.emulator.pid}", "--net"]
        self.inside += ["--user", "--preserve-credentials"] * bool(as_root)
        return self

    def start(self):
        self.start_emulator()
        return super().start()

    def command(self):
        return [*self.inside, *SIDE, "retroarch", str(self.port)]

    def tell(self, *commands):
        """As the person's hotkeys would."""
        send = "import socket, sys; socket.socket(type=2).sendto(sys.argv[1].encode(), ('127.0.0.1', int(sys.argv[2])))"
        subprocess.run([*self.inside, sys.executable, "-c", send, "\n".join(commands), str(self.port)], check=True)
        time.sleep(0.1)

    def alive(self):
        return super().alive() and self.emulator.poll() is None

    def close(self):
        if self.process and self.process.poll() is None:
            psutil.Process(self.process.pid).kill()
        super().close()
        if self.emulator:
            self.emulator.kill()
            self.emulator.wait()


SIDE_HOSTS = {"libretro": Libretro, "retroarch": RetroArch}
ALL_HOSTS = HOSTS | RUNNERS | SIDE_HOSTS
