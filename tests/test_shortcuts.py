"""Frames that are not drawn, and sound that is not mixed, change nothing that a snippet or a game can see."""

import os
import random
from pathlib import Path

import pytest

import emulua
from tests import roms, scenes
from tests.hosts import GAMES, not_on_windows

pytestmark = not_on_windows

#: Starts all four channels, and then for ever sums what it can hear of them, and changes their pitch and its scroll.
MUSICIAN = """
    F3 3E91 E040 3E80 E026 E01A 3EFF E025 E024 2130FF 7D 22 CB75 20FA
    3EF3 E012 E017 E021 3E20 E01C 3E15 E010 3E21 E022 3E87 E014 E019 E01E E023
    F076 47 F077 80 47 F026 80 47 F030 80 2100C0 86 77 E013 E018 E01D E043 0D 20E2 18C6"""
OWN = {
    "quest.gb": None,
    "quest.gba": None,
    "relay.gba": None,
    "musician.gbc": roms.game_boy(MUSICIAN, x143=0xC0),
    "musician.gb": roms.game_boy(MUSICIAN),
    "super.gb": roms.game_boy(MUSICIAN, x146=3, x14B=0x33),
    "scene.gbc": scenes.game_boy(True, 0xF3, True).rom,
    "scene.gba": scenes.gba(0x1541, True).rom,
}
OTHERS = list(Path(os.environ.get("EMULUA_TEST_GAMES", "none")).glob("*.gb*"))
#: Where a state has what the mixer made (include/mgba/internal/{gb,gba}/serialize.h).
MIXED = {False: [(0xA8, 0xB0), (0x1E0, 0x260)], True: [(0x390, 0x3D0)]}
LOOK = "mcp.screenshot() return emu:saveStateBuffer(C.SAVESTATE.SAVEDATA), mcp.frame()"


def course(rom):
    chance, seen = random.Random(rom.name), []
    with emulua.launch(rom, "mgba", private=True) as game:
        for _ in range(24):
            buttons = (chance.choice(["Start", "A", "Right", "Left+B", "."]) for _ in range(3))
            steps = " ".join(f"{button}*{chance.choice([1, 2, 3, 7, 40, 130])}" for button in buttons)
            result = game.execute(f"mcp.play('{steps}') {LOOK}")
            state = bytearray(result.values[0])
            for start, stop in MIXED[rom.suffix == ".gba"]:
                state[start:stop] = bytes(stop - start)
            seen.append((state, result.values[1], result.pictures))
    return seen


@pytest.mark.parametrize("game", [*OWN, *OTHERS], ids=str)
def test_states_and_pictures_are_those_of_a_plain_run(home, tmp_path, monkeypatch, game):
    rom = tmp_path / Path(game).name
    rom.write_bytes(OWN.get(game) or (GAMES / game).read_bytes())
    quick = course(rom)
    monkeypatch.setenv("EMULUA_PLAIN", "1")
    for (state, *rest), (plain_state, *plain_rest) in zip(quick, course(rom), strict=True):
        differing = (
            [hex(at) for at, byte in enumerate(state) if byte != plain_state[at]] if state != plain_state else []
        )
        assert (differing[:20], rest == plain_rest) == ([], True)


def test_a_wait_that_is_stopped_has_its_picture(home):
    with emulua.launch(GAMES / "quest.gb", "mgba", private=True) as game:
        game.execute("mcp.wait(30) mcp.write(0xC0A2, 5)")
        with pytest.raises(emulua.SnippetError):
            game.execute("mcp.write(0xC0A2, 77) mcp.wait(1e9)", timeout_ms=100)
        stopped = game.execute("mcp.screenshot() return mcp.frame() - mcp.read(0xC0A8, 'u16')")
        again = game.execute("mcp.wait(1) mcp.screenshot() return mcp.frame() - mcp.read(0xC0A8, 'u16')")
        assert (stopped.pictures, stopped.value % 65536) == (again.pictures, again.value % 65536)
