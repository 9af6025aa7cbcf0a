"""EMULUA_LOG, and that no error goes unseen."""

import ast
import json
import logging
import re

import pytest

import emulua
from emulua.link import trace
from tests.session import ROOT, cli

DEBUG = {"EMULUA_LOG": "debug"}
ENTRY = r"\d{4}-\S+ \S+ \d+ (DEBUG|INFO) emulua\.\S+: "


@pytest.mark.parametrize("transport", ["socket", "file"])
def test_each_message_is_logged_to_standard_error(home, embedded, transport):
    ran = cli(home, "run", "--transport", transport, "-e", "mcp.disassemble(0x150, 1) return 6 * 7", env=DEBUG)
    assert ran.stdout == "42\n"
    greeting = [("sent", "hello"), ("received", "welcome")] * (transport == "socket")
    call = [("sent", "request"), ("received", "question"), ("sent", "answer"), ("received", "reply")]
    assert sorted(re.findall(r"trace: (\w+) .*?\btype='(\w+)'", ran.stderr)) == sorted(greeting + call)
    assert "return 6 * 7" in ran.stderr
    assert not re.search("token=|proof=", ran.stderr)


def test_the_servers_output_stays_frames_and_its_log_stays_text(home, embedded):
    arguments = {"code": "return '%s \\27[2J\\nforged', ('x'):rep(5000)", "description": "%d \x1b[2J"}
    call = {"method": "tools/call", "params": {"name": "execute_lua", "arguments": arguments}}
    lines = [json.dumps({"jsonrpc": "2.0", "id": id} | one) for id, one in enumerate([{"method": "initialize"}, call])]
    served = cli(home, "serve", input="\n".join(lines) + "\n", env=DEBUG)
    assert [json.loads(line)["id"] for line in served.stdout.splitlines()] == [0, 1]
    assert all(re.match(ENTRY, line) and line.isprintable() and len(line) < 3000 for line in served.stderr.splitlines())
    assert "forged" in served.stderr
    assert served.stderr.count("the MCP client: ") == 4


def test_info_shows_an_error_that_was_passed_over_and_no_message(home, embedded):
    def run(**env):
        (home.run / "mgba-1.card").write_text("not a card")
        return cli(home, "run", "-e", "1", env=env).stderr

    assert not re.search(ENTRY, run())
    told = run(EMULUA_LOG="INFO")
    assert "the card of mgba-1 is unusable" in told
    assert "DEBUG" not in told


def test_an_unknown_level_is_refused(home):
    ran = cli(home, "list", env={"EMULUA_LOG": "loud"})
    assert (ran.returncode, ran.stderr) == (1, "Error: EMULUA_LOG must be debug or info, not 'loud'\n")


def test_messages_become_text_only_for_a_program_that_asks(home, embedded, caplog, monkeypatch):
    with emulua.connect() as game:
        with monkeypatch.context() as patch:
            patch.setattr(trace, "_short", lambda _: pytest.fail("a message was turned into text"))
            game.execute("'unseen'")
        with caplog.at_level(logging.DEBUG, "emulua"):
            game.execute("'asked for'")
    assert "asked for" in caplog.text
    assert "unseen" not in caplog.text


def test_no_broad_error_is_dropped():
    broad, dropped = {"BaseException", "Exception", "OSError", "EmuluaError", "RuntimeError", "ValueError"}, []
    for path in (ROOT / "emulua").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Call) and ast.unparse(node.func) == "suppress":
                caught = ast.unparse(node)
            elif isinstance(node, ast.ExceptHandler) and not node.name and not isinstance(node.body[-1], ast.Raise):
                caught = ast.unparse(node.type) if node.type else "BaseException"
            else:
                continue
            if broad.intersection(re.findall(r"\w+", caught)):
                dropped.append(f"{path.name}:{node.lineno}")
    assert dropped == []
