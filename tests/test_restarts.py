"""The restart matrix: each mishap, at each moment of a call, for each emulator and transport.

Whatever happens, the call in progress says no more than is true, the next one works as soon as both sides
are back, and it says so if the Lua state was lost.
"""

import os
import shutil
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import emulua
from emulua.client import Client
from emulua.link import wire
from emulua.link.cards import Cards
from emulua.link.messages import Request
from tests.hosts import HOSTS, home_at, wait_for
from tests.session import cli

MOMENTS = ("idle", "mid-snippet", "mid-reply", "held")
#: Each marks its start with a file, and counts its runs in another.
BEGIN = "local f = io.open('runs', 'a') f:write('x') f:close() "
SNIPPETS = {
    "mid-snippet": BEGIN + "mcp.wait(1e9)",
    "mid-reply": BEGIN + "return ('\\0\\1'):rep(8 << 20)",
}
#: Mesen does these only at the end of a frame, so they wait until a hold ends.
NEED_A_FRAME = {"reload", "load", "swap", "close", "reset"}

SETUPS = [
    pytest.param((name, transport), id=f"{name}-{transport}", marks=pytest.mark.xdist_group(f"restarts-{name}"))
    for name in HOSTS
    for transport in ("socket", "file")
]


@pytest.fixture(scope="module", params=SETUPS)
def setup(request, tmp_path_factory):
    name, transport = request.param
    folder = tmp_path_factory.mktemp("restarts")
    with HOSTS[name](home_at(folder / "home"), folder / "host", sockets=transport == "socket") as host:
        yield host, transport


@pytest.fixture
def host(setup, monkeypatch):
    host = setup[0]
    monkeypatch.setenv("EMULUA_HOME", str(host.home.root))
    host.home.prepare()
    if not host.alive():
        host.start()
    yield host
    if getattr(host, "spent", True):
        host.kill()
    host.spent = True


@pytest.fixture
def lua(host, setup):
    with emulua.connect(transport=setup[1]) as emulator:
        emulator.execute("mcp.release() os.remove('runs') kept = 'state'")
        yield emulator


def runs(host):
    path = host.home.work / "runs"
    return len(path.read_text()) if path.exists() else 0


def begin(pool, lua, host, moment):
    if moment == "held":
        lua.execute("mcp.hold()")
    if moment not in SNIPPETS:
        return None
    call = pool.submit(lua.send, Request(SNIPPETS[moment], "in progress", 4000, values_bytes=64 << 20))
    wait_for(lambda: runs(host))
    return call


def restart(host):
    host.kill()
    host.start()


def reload(host, action="reload"):
    before = host.card().boot
    host.do(action)
    host.wait_for_bridge(other_than=before)


def swap(host):
    before = host.card().rom_hash
    host.do("swap")
    wait_for(lambda: (card := host.card()) and card.rom_hash not in (None, before) and not card.asleep)


def close_and_open(host):
    host.do("close")
    wait_for(lambda: not (card := host.card()) or card.asleep or not card.rom)
    time.sleep(0.2)
    host.do("swap")
    host.wait_for_bridge()


def reset(host):
    host.do("reset")
    time.sleep(0.5)
    host.wait_for_bridge()


def pause(host):
    host.do("pause")
    time.sleep(0.3)
    host.do("resume")


def delete_folder(host):
    """All but the files that the test itself needs."""
    for name in ("run", "replies", "states", "logs", "journal"):
        shutil.rmtree(host.home.root / name, ignore_errors=True)


MISHAPS = {
    "restart": restart,
    "reload": reload,
    "load": lambda host: reload(host, "load"),
    "swap": swap,
    "close": close_and_open,
    "reset": reset,
    "pause": pause,
    "delete": delete_folder,
}


@pytest.mark.parametrize("moment", MOMENTS)
@pytest.mark.parametrize("mishap", MISHAPS)
def test_the_next_call_works(host, lua, mishap, moment):
    host.require(*{"close": ["close", "swap"], "restart": [], "delete": []}.get(mishap, [mishap]))
    boot = host.card().boot
    with ThreadPoolExecutor(2) as pool:
        call = begin(pool, lua, host, moment)
        if moment == "held" and mishap in NEED_A_FRAME and host.kind == "mesen":
            pool.submit(cli, host.home, "release")
        MISHAPS[mishap](host)
        if call:
            result = call.result()
            assert result.outcome in ("stopped", "unknown") or result.value == b"\0\1" * (8 << 20), result
            assert runs(host) == 1

    answer = lua.execute("runs = (runs or 0) + 1 return runs, kept")
    lost = host.wait_for_bridge().boot != boot
    assert answer.values == (1, None if lost else "state")
    assert any("Lua state is lost" in notice for notice in answer.notices) == lost
    assert len(Cards(host.home).all()) == 1
    lua.execute("runs = nil mcp.wait(2)")
    host.spent = mishap in ("swap", "close") or (mishap, moment) == ("load", MOMENTS[-1])


@pytest.mark.parametrize("moment", MOMENTS)
def test_a_killed_client_leaves_nothing_behind(host, lua, setup, moment):
    code = {"idle": "1", "held": "mcp.hold()"}.get(moment) or SNIPPETS[moment]
    script = (
        f"import emulua, time; e = emulua.connect(transport={setup[1]!r});"
        f"e.execute({BEGIN!r} * {moment not in SNIPPETS});"
        f"e.execute({code!r}, timeout_ms=600000); time.sleep(60)"
    )
    with subprocess.Popen([sys.executable, "-c", script]) as client:
        wait_for(lambda: runs(host) and (moment != "held" or host.card().held))
        client.kill()
    assert lua.execute("kept").value == "state"
    wait_for(lambda: not lua.execute("1").held)
    assert runs(host) == 1
    for path in host.home.run.glob(f"*.{client.pid}x*.lease"):
        os.utime(path, (0, 0))
    wait_for(lambda: Cards(host.home).sweep() or not list(host.home.root.glob(f"r*/*.{client.pid}x*")))
    host.spent = False


def test_a_paused_emulator_says_so_and_never_runs_the_call_later(host, lua):
    host.do("pause")
    result = lua.send(Request(BEGIN, "while paused", 60_000))
    host.do("resume")
    if host.kind == "bizhawk":
        assert result.ok
    else:
        assert result.outcome == "did_not_run"
        assert "paused" in result.text
    lua.execute("mcp.wait(10)")
    assert runs(host) == result.ok
    host.spent = False


@pytest.mark.parametrize("action", ["reload", "load"])
def test_patches_are_known_after_the_bridge_is_loaded_again(host, lua, action):
    host.require(action)
    original = lua.execute("mcp.bytes(0x3000, 3, 'rom')").value
    lua.execute("mcp.patch(0x3000, {1, 2}, 'rom') mcp.patch(0x3001, {3, 4}, 'rom')")
    reload(host, action)
    # Where that also reads the ROM's file again, the patches are gone and must not be listed.
    if lua.execute("mcp.bytes(0x3000, 3, 'rom')").value != original:
        assert lua.execute("mcp.export_patch('again').changed_bytes, mcp.unpatch()").values == (3, 1)
    else:
        assert (host.kind, action) == ("bizhawk", "reload")
        assert "there is no patch" in lua.send(Request("mcp.unpatch()", "")).text
    assert lua.execute("mcp.unpatch('all') return mcp.bytes(0x3000, 3, 'rom')").value == original


def test_a_reply_arrives_when_only_its_folder_was_deleted(host, lua):
    shutil.rmtree(host.home.replies)
    assert lua.execute("kept").value == "state"
    host.spent = False


def test_five_loads_run_a_request_once(host, lua):
    for _ in range(4):
        reload(host, "load")
    lua.execute(BEGIN + "mcp.wait(10)")
    assert runs(host) == 1


def test_the_bridge_loaded_before_the_game(host, lua):
    host.require("close", "swap", "reload")
    if host.kind == "mesen":
        pytest.skip("Mesen runs no script without a game")
    host.do("close")
    before = wait_for(lambda: (card := host.card()) and (card.asleep or not card.rom) and card)
    host.do("reload")
    wait_for(lambda: (card := host.card()) and card.boot != before.boot)
    assert "no game" in lua.send(Request("mcp.read(0)", "without a game")).text
    host.do("swap")
    host.wait_for_bridge()
    assert lua.execute("mcp.wait_until(function() return mcp.read(0xC0A2) == 100 end)").value


def test_another_program_on_the_port_gets_no_code(host):
    with socket.create_server(("127.0.0.1", 0)) as stranger, ThreadPoolExecutor(1) as pool, Client("test") as client:
        stranger.settimeout(30)
        # Handed to the client, since the bridge would write its own card over a changed file.
        moved = host.wait_for_bridge().model_copy(update={"port": stranger.getsockname()[1]})
        call = pool.submit(client.execute, Request("return 'secret code'", "test"), card=moved)
        with stranger.accept()[0] as peer:
            peer.settimeout(30)
            heard = peer.recv(4096)
            peer.sendall(wire.encode({"type": "welcome", "proof": "a guess"}))
            assert call.result().text == "secret code"
            assert b"secret" not in heard + peer.recv(4096)


def test_named_states_outlast_a_restart_and_can_spare_the_battery_file(host, lua):
    lua.execute("""
        mcp.wait_until(function() return mcp.read(0xC0A4, "u16") == 1000 end) mcp.wait(9)
        mcp.press("Start") mcp.press("A") mcp.save_state("older")
        mcp.press("A") mcp.press("Start") mcp.wait(60) mcp.load_state("older", {save = "keep"}) mcp.wait(60)""")
    if not host.windowless:
        host.quit(lua)
        assert host.battery_file().read_bytes()[:3] == b"TQ" + bytes([86])
    restart(host)
    assert lua.execute("mcp.load_state('older') return mcp.read(0xC0A2)").value == 93
