"""Running Lua by hand, and the housekeeping commands."""

import json
import os
import select
import signal
import subprocess
import sys
from functools import partial

import pytest
from PIL import Image

from tests.hosts import GAMES, not_on_windows, wait_for
from tests.session import cli

ROM = GAMES / "quest.gb"
SCRIPT = 'local text = [[é\nü]]\nprint(#text)\nreturn text .. "!"\n'


@pytest.mark.parametrize(
    "content",
    [
        SCRIPT,
        "\ufeff" + SCRIPT,
        SCRIPT.replace("\n", "\r\n"),
        "#!/usr/bin/env lua\n" + SCRIPT,
        f"```lua\n{SCRIPT}```\n",
    ],
    ids=["clean", "bom", "crlf", "shebang", "fence"],
)
def test_files_as_people_save_them(home, tmp_path, content):
    (tmp_path / "a.lua").write_bytes(content.encode())
    ran = cli(home, "run", tmp_path / "a.lua", "--rom", ROM)
    assert (ran.returncode, ran.stdout, ran.stderr) == (0, "5\né\nü!\n", "")


def test_exit_codes_and_streams(home, embedded, tmp_path):
    failed = cli(home, "run", "-e", "print('out') error('\\27[31mbad')")
    assert (failed.returncode, failed.stdout) == (1, "out\n")
    assert failed.stderr.startswith("failed partway: snippet:1: \\x1B[31mbad")
    assert cli(home, "run").returncode == 2
    assert cli(home, "run", "-", input="6 * 7").stdout == "42\n"
    (tmp_path / "wide.lua").write_text("return 1", "utf-16")
    assert "save it as UTF-8" in cli(home, "run", tmp_path / "wide.lua").stderr


def test_a_person_gets_long_output_whole(home, embedded):
    assert cli(home, "run", "-e", "for i = 1, 9999 do print(i) end return 10000").stdout.split() == [
        str(number) for number in range(1, 10001)
    ]


def test_screenshots_become_files(home, embedded):
    paths = cli(home, "run", "-e", "mcp.wait(30) mcp.screenshot() mcp.screenshot()").stdout.splitlines()
    assert [Image.open(path).size for path in paths] == [(480, 432)] * 2


@not_on_windows
def test_launch_list_hold_clear_release_and_stop(home):
    emulator_id = cli(home, "launch", ROM).stdout.partition(":")[0]
    try:
        assert (
            cli(home, "run", "-e", "mcp.hold() mcp.wait(9) mcp.on_frame(print, 'x') return mcp.frame()").stdout
            == "10\n"
        )
        assert cli(home, "run", "-e", "mcp.frame()").stdout == "10\n"
        assert cli(home, "run", "--rom", ROM, "-e", "mcp.frame()").stdout == "1\n"
        assert cli(home, "list").stdout.startswith(f"{emulator_id}: mGBA 0.10, TINY QUEST (GB), held")
        assert cli(home, "clear", "x").stdout == "removed 1 callback(s)\n"
        assert cli(home, "release").returncode == 0
        wait_for(lambda: not json.loads(cli(home, "list", "--json").stdout)["held"])
        assert "it answers over sockets" in cli(home, "doctor").stdout
    finally:
        assert cli(home, "stop").stdout == f"stopped {emulator_id}\n"
    assert cli(home, "list").stdout == ""


def test_setup_installs_the_bridges_and_doctor_notices_old_ones(home):
    (home.bridges / "mgba.lua").write_text("-- old")
    assert cli(home, "doctor").returncode == 1
    steps = cli(home, "setup").stdout
    assert str(home.bridges / "bizhawk.lua") in steps
    entry = json.loads(next(line for line in steps.splitlines() if "mcpServers" in line))["mcpServers"]["emulua"]
    assert entry["env"] == {"EMULUA_HOME": str(home.root)}
    assert cli(home, "doctor").returncode == 0


@pytest.mark.parametrize("arguments", [["run", "-e", "1"], ["log"], ["list"], ["--help"]], ids=lambda a: a[0])
def test_only_the_server_imports_the_mcp_sdk(home, embedded, arguments):
    imports = cli(home, *arguments, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert " click" in imports
    assert " mcp" not in imports


def test_a_piped_repl(home, embedded):
    ran = cli(home, "repl", input="x = 6\nfunction f()\n  return x * 7\nend\n\nf()\n")
    assert (ran.returncode, ran.stdout) == (0, "42\n")


@not_on_windows
def test_the_repl_in_a_terminal(home, embedded):
    terminal, child_end = os.openpty()
    env = os.environ | {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"}
    command = ["setsid", "--ctty", "--wait", sys.executable, "-m", "emulua", "repl", "--timeout-ms", "60000"]
    # A shell starts background jobs, such as a test run, with Ctrl-C ignored.
    hear_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    repl = subprocess.Popen(
        command, stdin=child_end, stdout=child_end, stderr=child_end, env=env, preexec_fn=hear_ctrl_c
    )

    def expect(wanted, after=b""):
        os.write(terminal, after)
        seen = b""
        while wanted not in seen:
            assert select.select([terminal], [], [], 20)[0], seen
            seen += os.read(terminal, 4096)
        return seen

    def answer(wanted, after):
        if b"lua>" not in expect(wanted, after).rpartition(wanted)[2]:
            expect(b"lua>")

    try:
        expect(b"lua>")
        answer(b"4242", b"my_long_name = 4200 + 42 return my_long_name\r")
        expect(b"ame", b"my_lo\t")
        answer(b"4243", b" + 1\r")
        os.write(terminal, b"mcp.save('busy', '') while true do end\r")
        wait_for((home.work / "busy").exists)
        answer(b"stopped", b"\x03")
        answer(b"4243", b"\x1b[A\x1b[A\r")
        os.write(terminal, b"\x04")
        assert repl.wait(20) == 0
    finally:
        repl.kill()
        os.close(terminal)
        os.close(child_end)


def test_the_demo(home):
    shown = cli(home, "demo")
    assert shown.returncode == 0, shown.stderr
    assert "{count = 1, hits = {{address = 0xC0A2, value = 93}}}" in shown.stdout
    assert "\x1b" not in shown.stdout
