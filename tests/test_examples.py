"""The emulators' own example scripts run when pasted as snippets, and clear_callbacks undoes them."""

import socket
from pathlib import Path

import pytest

from tests.hosts import HOSTS, named_by
from tests.session import Session


def paste_each(home, scripts, *options):
    assert scripts
    with Session(home, *options) as lua:
        # Without its window, Mesen's core knows no keyboard, and raises when asked about a key.
        lua.ok("mcp.wait(30) if emu.isKeyPressed then emu.isKeyPressed = function() return false end end")
        for script in scripts:
            lua.ok("for name in pairs(_G) do _G[name] = nil end")
            lua.ok(script.read_text("utf-8"), description=script.name)
            running = lua.call("mcp.wait(20)")
            assert running.counts["bridge_errors"] == 0, (script.name, running)
            removed = lua.tool("clear_callbacks", label=script.name)
            assert removed.counts["callbacks"] == 0, script.name
            assert lua.ok("mcp.wait(10)") == "ok", script.name


def test_mesens_examples(home, tmp_path):
    source = Path(named_by("EMULUA_TEST_MESEN_SOURCE", "Mesen's source tree"))
    with HOSTS["mesen-core"](home, tmp_path / "host", "quest.nes"):
        paste_each(home, sorted((source / "UI/Debugger/Utilities/LuaScripts").glob("*.lua")))


@pytest.mark.parametrize("name", ["mgba", "mgba-window"])
def test_mgbas_examples(home, tmp_path, name):
    source = Path(named_by("EMULUA_TEST_MGBA_SOURCE", "the source tree of mGBA 0.10"))
    # One listens on every interface, and one connects out. Here they keep to loopback and to our own server.
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        HOSTS[name](home, tmp_path / "host", "quest.gba") as host,
    ):
        for script in (source / "res/scripts").glob("*.lua"):
            text = script.read_text().replace("socket.bind(nil,", 'socket.bind("127.0.0.1",')
            text = text.replace('"127.0.0.1", 8888', f'"127.0.0.1", {server.getsockname()[1]}')
            (tmp_path / script.name).write_text(text)
        before = host.listening_ports()
        paste_each(home, sorted(tmp_path.glob("*.lua")), "--unsafe")
        assert host.listening_ports() == before
