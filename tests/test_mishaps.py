"""A seeded walk through all that can befall a save or a ROM, against a model of what must survive."""

import os
import random
import subprocess
import sys
from contextlib import contextmanager

import pytest

import emulua
from tests import roms
from tests.hosts import HOSTS, wait_for
from tests.rigs import Rig, at_home, each, rig_on
from tests.session import cli
from tests.test_replays import NO_TWIN

STEPS = 45
ROM_NOW = "mcp.bytes(0, nil, 'rom')"


class Walk:
    def __init__(self, rig, seed, cartridge, restart):
        self.rig, self.random, self.restart = rig, random.Random(seed), restart
        self.has_battery, self.rom = cartridge == roms.BATTERY, roms.game_boy(roms.SAVING, cartridge)
        self.values = iter(range(1, 255))
        #: The person's saves, and for each state its save and how many the person had made by then.
        self.persons, self.states, self.recorded = [], {}, None
        self.natively_loaded = False
        rig.boot()
        self.person_saves()

    def person_saves(self):
        self.persons.append(next(self.values))
        self.rig.person_saves(self.persons[-1])
        self.basis = self.persons[-1]

    def snippet_saves(self):
        self.rig.snippet_saves(next(self.values))

    def write(self):
        form = self.random.choice(["mcp.write(0, %d, 'u8', 'sram')", "mcp.write(0xA000, %d)", "native.poke(0, %d)"])
        self.recorded = self.rig.run(form % next(self.values)).seq

    def save_state(self):
        name = self.random.choice("abc")
        self.rig.run(f"mcp.save_state('{name}') old = native.save()")
        self.states[name] = self.rig.saved(), self.basis

    def load_state(self):
        if not self.states:
            return self.save_state()
        name, option = self.random.choice(sorted(self.states)), self.random.choice([None, None, "keep", "restore"])
        (theirs, basis), now = self.states[name], self.rig.saved()
        loaded = self.rig.attempt(f"mcp.load_state('{name}', {{save = {option!r}}})".replace("None", "nil"))
        at_stake = self.has_battery and basis != self.basis and theirs != now
        assert loaded.ok == bool(option or not at_stake), loaded.text
        assert self.rig.saved() == (now if not loaded.ok or (option == "keep" and self.has_battery) else theirs)
        if option == "restore":
            self.basis = basis

    def native_load(self):
        if self.rig.host and self.rig.host.kind == "libretro":  # It has no API of its own.
            return
        self.rig.run("old = old or native.save() native.load(old) mcp.wait(1)")

    def patch(self):
        at, value = 0x3000 + self.random.randrange(8), self.random.randrange(256)
        self.rig.run(self.random.choice([f"mcp.patch({at}, {{{value}, 1}}, 'rom')", f"native.burn({at}, {value})"]))

    def time_out(self):
        body = self.random.choice(
            ["mcp.patch(0x3000 + n % 9, n % 256) mcp.unpatch()", "mcp.save_state() mcp.load_state()"]
        )
        assert not self.rig.attempt(f"for n = 1, 1e12 do {body} end", self.random.randrange(5, 60)).ok

    def replay(self, kill=False):
        if not self.recorded:
            return self.write()
        before = self.rig.saved()
        command = [sys.executable, "-m", "emulua", "replay", str(self.recorded), "--check"]
        env = os.environ | self.random.choice([{}, NO_TWIN])
        with subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as check:
            if kill:
                wait_for(lambda: list(self.rig.home.scratch.glob("*")) != self.folders or check.poll() is not None)
                check.kill()
        assert self.rig.saved() == before

    def killed_replay(self):
        self.rig.game.client.cards.sweep()
        self.folders = list(self.rig.home.scratch.glob("*"))
        self.replay(kill=True)

    def killed_client(self):
        marker = self.rig.home.work / "began"
        marker.unlink(missing_ok=True)
        code = "mcp.save('began', '') for n = 1, 1e12 do mcp.patch(0x3000, n % 256) mcp.unpatch() end"
        with subprocess.Popen([sys.executable, "-m", "emulua", "run", "-e", code]) as client:
            wait_for(marker.exists)
            client.kill()

    def killed_emulator(self):
        """Only where the save is on disk at once. Mesen and BizHawk lose their own when they are killed."""
        if self.restart:
            before = self.rig.saved()
            self.restart()
            assert self.rig.boot().saved() == before or not self.has_battery or self.natively_loaded
            if self.rig.saved() != before:  # mGBA had not written a natively loaded save to its file.
                self.person_saves()

    def step(self):
        actions = [self.person_saves, self.snippet_saves, self.write, self.save_state, self.native_load, self.patch]
        actions += [self.load_state, self.load_state, self.time_out]
        action = self.random.choice(
            actions * 3 + [self.replay, self.killed_replay, self.killed_client, self.killed_emulator]
        )
        print(action.__name__)
        self.natively_loaded = self.natively_loaded or action == self.native_load
        action()
        kept = {self.rig.saved(), *(file.read_bytes()[0] for file in self.rig.home.saves.glob("*.sav"))}
        assert kept >= set(self.persons) or not self.has_battery
        # The patches are put back afterwards, so that later steps still meet them.
        undone = self.rig.run(f"""
            local patched = mcp.bytes(0x3000, 16, "rom")
            mcp.unpatch("all")
            local rom = {ROM_NOW}
            mcp.patch(0x3000, patched, "rom")
            return rom""")
        assert undone.value == self.rom


@contextmanager
def launched(folder, rom):
    with at_home(folder) as home:
        (folder / "t.gb").write_bytes(rom)
        rig = Rig(home, emulua.launch(folder / "t.gb"))

        def restart():
            os.kill(rig.game.client.choose(None).pid, 9)
            rig.game.close()
            rig.game = emulua.launch(folder / "t.gb")

        try:
            yield rig, restart
        finally:
            rig.game.close()


@contextmanager
def in_host(name, folder, rom):
    with rig_on(name, folder, rom) as rig:

        def restart():
            rig.host.kill()
            rig.host.start()

        yield rig, restart if name == "mgba-window" else None


@pytest.mark.parametrize(("seed", "cartridge"), [(1, roms.BATTERY), (2, roms.BATTERY), (3, roms.NO_BATTERY)])
@pytest.mark.parametrize("name", each(["launched", *HOSTS, "libretro"]))
def test_no_save_and_no_rom_is_lost(tmp_path, name, seed, cartridge):
    rom = roms.game_boy(roms.SAVING, cartridge)
    with launched(tmp_path, rom) if name == "launched" else in_host(name, tmp_path, rom) as (rig, restart):
        walk = Walk(rig, seed, cartridge, restart)
        for _ in range(STEPS):
            walk.step()
        if rig.host and not rig.host.windowless and walk.has_battery:
            walk.person_saves()
            rig.run("mcp.wait(20) mcp.release()")
            rig.host.quit(rig.game)
            assert {rig.host.battery_file().read_bytes()[0], *rig.copies()} >= set(walk.persons)
        assert cli(rig.home, "saves").returncode == 0
