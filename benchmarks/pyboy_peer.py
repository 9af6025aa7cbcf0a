"""Run by a Python that has PyBoy: seconds for a wait that draws, one that does not, and an input search."""

import io
import sys
import time

from pyboy import PyBoy

rom, frames, tries = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
game, start = PyBoy(rom, window="null", sound_emulated=False, log_level="CRITICAL"), io.BytesIO()
game.set_emulation_speed(0)
for _ in range(6):
    game.tick(100, False)
    game.button("start", 4)
    game.tick(50, False)
    game.button("a", 4)
game.save_state(start)


def restore() -> None:
    start.seek(0)
    game.load_state(start)


def drawn() -> None:
    for _ in range(frames):
        game.tick(1, True, False)


def search() -> None:
    for _ in range(tries):
        restore()
        game.button("right", 60)
        game.tick(60, False, False)
        game.memory[0xC0A2]


for job in (drawn, lambda: game.tick(frames, False, False), search):
    restore()
    began = time.perf_counter()
    job()
    print(time.perf_counter() - began)
game.stop(save=False)
