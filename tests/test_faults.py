"""Strangers, taken ports, shared folders, and the ways of Windows, injected where they would strike."""

import os
import random
import socket
import stat
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import psutil
import pytest

import emulua
from emulua.link import cards, wire
from emulua.link.messages import Request
from emulua.link.transport import files
from tests.hosts import Embedded, not_on_windows, wait_for
from tests.session import cli


def test_no_code_runs_for_a_peer_without_the_token(home, embedded):
    card = embedded.card()
    call = vars(Request("mcp.save('ran', '')", "")) | {
        "type": "request",
        "tag": "1x1.1",
        "client": "1x1",
        "home": "",
    }
    (home.run / f"{card.boot}.1x1.1.ticket").write_text("1")
    hello = wire.encode({"type": "hello", "client": "1x1", "token": "abc"})
    for attempt in (wire.encode(call), hello + wire.encode(call), b"GET / HTTP/1.1\r\n\r\n"):
        with socket.create_connection(("127.0.0.1", card.port), timeout=10) as peer:
            peer.sendall(attempt)
            assert peer.recv(100) == b""
    assert cli(home, "run", "-e", "mcp.wait(2)").returncode == 0
    assert not (home.work / "ran").exists()


@not_on_windows
def test_the_bridge_listens_on_loopback_only(embedded):
    assert embedded.listening_ports() == [("127.0.0.1", embedded.card().port)]


@not_on_windows
def test_abrupt_disconnects_neither_kill_the_emulator_nor_leak(embedded):
    process = psutil.Process(embedded.process.pid)
    before = process.num_fds()
    for _ in range(30):
        with emulua.connect(transport="socket") as emulator:
            emulator.send(Request("('x'):rep(4 << 20)", "", timeout_ms=1, values_bytes=8 << 20))
    wait_for(lambda: process.num_fds() <= before)
    assert embedded.alive()


def with_prelude(home, tmp_path, prelude):
    """A host that runs some Lua of ours before the bridge."""
    host = Embedded(home, tmp_path / "host")
    host.bridge = tmp_path / "prelude.lua"
    host.bridge.write_text(f"{prelude}\ndofile([[{home.bridges}/mgba.lua]])", "utf-8")
    return host


@pytest.mark.parametrize(("taken", "transport"), [(3, "socket"), (10**6, "file")])
def test_taken_ports_are_passed_over(home, tmp_path, taken, transport):
    prelude = f"""
        local create, refusals = _socket.create, {taken}
        local real = create()
        _socket = {{ create = function()
          refusals = refusals - 1
          if refusals < 0 or refusals == {taken - 1} then return create() end
          return {{ open = function() return C.SOCKERR.ADDRESS_IN_USE end }}
        end }}"""
    with with_prelude(home, tmp_path, prelude) as host, emulua.connect() as emulator:
        assert emulator.execute("1 + 1").value == 2
        assert emulator.client.connect(host.card()).transport == transport


WINDOWS_LUA = """
    math.randomseed(7)
    local open, rename, remove = io.open, os.rename, os.remove
    local function busy(path) return path:find("/run/") and not path:find("card$") and math.random() < 0.25 end
    function os.rename(old, new)
      local target = open(new)
      if target then target:close() return nil, "File exists", 17 end
      if busy(old) then return nil, "Permission denied", 13 end
      return rename(old, new)
    end
    function os.remove(path)
      if busy(path) then return nil, "Permission denied", 13 end
      return remove(path)
    end
    function io.open(path, mode)
      if path:find("%.wake$") or busy(path) and not path:find("scratch$") then return nil, "Permission denied", 13 end
      return open(path, mode)
    end
"""


@pytest.mark.parametrize("transport", ["file", "socket"])
def test_sharing_violations_and_a_rename_that_refuses_its_target(home, tmp_path, monkeypatch, transport):
    chance = random.Random(7)

    def flaky(real):
        def call(path, *arguments, **options):
            if str(path).startswith(str(home.root / "r")) and chance.random() < 0.25:
                raise PermissionError(13, "The file is being used by another process")
            return real(path, *arguments, **options)

        return call

    with with_prelude(home, tmp_path, WINDOWS_LUA), emulua.connect(transport=transport) as emulator:
        for name in ("unlink", "link", "truncate"):
            monkeypatch.setattr(os, name, flaky(getattr(os, name)))
        for count in range(1, 61):
            code = f"n = (n or 0) + 1 mcp.save('same', '{count}') mcp.save_state('same') return n, mcp.load('same')"
            assert emulator.execute(code).values == (count, str(count).encode())
        assert emulator.send(Request("while true do end", "", 200)).outcome == "stopped"


@not_on_windows
def test_a_folder_that_others_can_write_to_is_refused(home):
    home.root.chmod(0o775)
    refused = cli(home, "run", "-e", "1")
    assert refused.returncode == 1
    assert "other users can write to" in refused.stderr


@not_on_windows
def test_a_folder_of_another_user_is_refused(home, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: home.root.stat().st_uid + 1)
    with pytest.raises(emulua.EmuluaError, match="belongs to another user"):
        emulua.connect()


@not_on_windows
def test_the_home_and_the_journal_are_private(home, embedded):
    cli(home, "run", "-e", "mcp.screenshot()")
    for path in (home.root, home.journal(), *home.journal().rglob("*")):
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path


@not_on_windows
def test_the_number_of_saved_states_is_limited(home, embedded):
    folder = home.root / "states"
    names = [f"old{number}@mgba-0.state" for number in range(1000)]
    for name in names:
        (folder / name).touch()
    (folder / "index.txt").write_text("\n".join(names) + "\n")
    assert "already 1000 saved states" in cli(home, "run", "-e", "mcp.save_state('new')").stderr
    (folder / names[0]).unlink()
    assert cli(home, "run", "-e", "mcp.save_state('new')").returncode == 0


def test_the_windows_inbox_is_filled_by_a_rename_that_refuses_its_target(home, embedded, monkeypatch):
    def rename(old, new):
        os.link(old, new)
        os.unlink(old)

    monkeypatch.setattr(files, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr(os, "rename", rename)

    def count(_):
        with emulua.connect(transport="file") as emulator:
            return [emulator.execute("n = (n or 0) + 1 return n").value for _ in range(20)]

    with ThreadPoolExecutor(3) as pool:
        assert sorted(chain(*pool.map(count, range(3)))) == list(range(1, 61))


def test_on_windows_a_bridge_lives_while_its_lock_file_cannot_be_deleted(home, monkeypatch):
    card = {
        "id": "mesen-w1234",
        "boot": "1234abcd",
        "kind": "mesen",
        "name": "Mesen",
        "version": "2.2",
        "pid": 0,
    }
    (home.run / "mesen-w1234.card").write_bytes(wire.encode(card))
    (home.run / "1234abcd.lock").touch()
    monkeypatch.setattr(cards, "sys", SimpleNamespace(platform="win32"))
    with mock.patch.object(Path, "unlink", side_effect=PermissionError):
        assert [found.id for found in cards.Cards(home).all()] == ["mesen-w1234"]
    assert cards.Cards(home).all() == []
    assert not list(home.run.iterdir())


def test_a_killed_waker_strands_nothing(home, embedded):
    with emulua.connect(transport="file") as emulator:
        emulator.execute("1")
        prefix = f"{home.run}/{embedded.card().boot}"

        def wakers():
            return [
                process for process in psutil.process_iter(["cmdline"]) if prefix in (process.info["cmdline"] or [])
            ]

        (first,) = wakers()
        first.kill()
        wait_for(lambda: emulator.execute("1 + 1").value == 2 and [w for w in wakers() if w.pid != first.pid])
