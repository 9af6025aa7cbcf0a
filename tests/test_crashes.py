"""A stuck CPU is told of, with its source line where that is known, and a waiting one is not."""

import re
import shutil
import subprocess

import pytest

import emulua
from emulua.launcher import programs
from tests import roms
from tests.hosts import GAMES, HOSTS, not_on_windows
from tests.hosts.side import ALL_HOSTS
from tests.rigs import at_home, each, rig_on
from tests.session import Session

SCREEN_ON = "F3 3E91 E040 31F0DF "


@pytest.mark.parametrize("name", each(HOSTS))
def test_an_operand_that_looks_illegal_is_no_crash(tmp_path, name):
    # ld a, $DD; jr -4: both operands are illegal opcodes.
    with rig_on(name, tmp_path, roms.game_boy(SCREEN_ON + "3EDD 18FC")) as rig:
        rig.run("mcp.hold() mcp.run_until(0x158, 600)")
        assert [rig.run("mcp.wait(7)").notices for _ in range(6)] == [[]] * 6


@not_on_windows
def test_a_call_into_padding(home, tmp_path):
    rom = bytearray(roms.game_boy(SCREEN_ON + "CD0030"))
    rom[0x38] = 0xFF
    (tmp_path / "t.gb").write_bytes(rom)
    with emulua.launch(tmp_path / "t.gb", private=True) as game:
        assert "the CPU calls itself for ever, at 0x38" in game.execute("mcp.wait(2)").notices[0]


@not_on_windows
@pytest.mark.parametrize(
    ("code", "told"),
    [
        # mov r0, #0x12000000; mov lr, pc; bx r0
        ("1204A0E3 0FE0A0E1 10FF2FE1", r"has jumped to where there is no memory, at 0x\w+ < (broken|jam)"),
        # mov sp, #0x01000000; push {lr}; bl to the push
        ("01D4A0E3 00402DE9 FDFFFFEB", "has run out of stack in a recursion"),
    ],
)
def test_crashes_of_the_gba(home, code, told):
    with emulua.launch(GAMES / "relay.gba", private=True) as game:
        crash = f"mcp.wait(10) mcp.patch('broken', mcp.hex('{code}')) mcp.press('Down') mcp.wait(20)"
        (notice,) = game.execute(crash).notices
        assert re.match(f"the game has crashed: the CPU {told}", notice)


C_PROGRAM = """\
unsigned char level;

void boom(void) {
  ++level;
  __asm__("jmp %w", 0x0700);
}

void next_level(void) {
  if (level == 3) boom();
  ++level;
}

void main(void) {
  *(unsigned char*) 0x0700 = 0x02;
  for (;;) next_level();
}
"""


@pytest.mark.skipif(not shutil.which("cl65"), reason="it needs cc65")
@pytest.mark.parametrize("name", each(["mesen-runner", "bizhawk-real"]))
def test_a_c_programs_crash_gives_its_source_line_in_two_calls(tmp_path, name):
    (tmp_path / "main.c").write_text(C_PROGRAM)
    build = ["cl65", "-t", "nes", "-g", "-Wl", "--dbgfile,game.dbg", "-o", "game.nes", "main.c"]
    subprocess.run(build, cwd=tmp_path, check=True)
    with at_home(tmp_path) as home:
        host = ALL_HOSTS[name](home, tmp_path / "host")
        programs.remember(home, host.kind, host.install())
        if host.needs_display:
            host.start_display()
        try:
            with Session(home, env=host.env) as session:
                launched = session.tool(
                    "emulators", action="launch", rom=str(tmp_path / "game.nes"), emulator=host.kind
                )
                assert "game.dbg" in launched.text
                reply = session.call("mcp.wait(60)").whole
        finally:
            host.close()
    assert "the game has crashed: the CPU is at an illegal instruction, at 0x700 < _next_level+" in reply
    assert "(main.c:9)" in reply
    assert "(main.c:15)" in reply
