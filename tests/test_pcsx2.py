"""Attaching to PCSX2: each test runs on the stand-in, and on the real one."""

import random
import struct
import time
import zipfile
from contextlib import contextmanager
from io import BytesIO
from unittest import mock

import msgpack
import pytest

import emulua
from emulua.link.cards import Cards
from tests.hosts import wait_for
from tests.hosts.pcsx2 import COUNTER, PINE_HOSTS, SLOT
from tests.rigs import Rig, at_home, each
from tests.session import IMPORT, Session, cli

HEALTH = 0x200010


@contextmanager
def running(name, folder, **options):
    with (
        at_home(folder) as home,
        PINE_HOSTS[name](home, folder / "host", **options) as host,
        mock.patch.dict("os.environ", host.variables),
    ):
        yield host


@pytest.fixture(scope="module", params=each(PINE_HOSTS))
def host(request, tmp_path_factory):
    with running(request.param, tmp_path_factory.mktemp("pine")) as started:
        yield started


@pytest.fixture
def rig(host):
    with emulua.attach("pcsx2", SLOT) as game:
        yield Rig(host.home, game, host)


def read(address):
    return struct.pack("<BI", 3, address)


def test_the_server_has_the_faults_that_the_adapter_allows_for(host):
    assert len(host.ask(read(0) * 56_249)) == 1 + 56_249 * 8
    assert host.ask(read(0) * 56_250) == b"\xff"
    assert host.ask(struct.pack("<BIB", 4, HEALTH, 7) + b"\x10") == b"\xff"
    assert host.ask(read(0x80000000 + HEALTH))[:2] == b"\0\7"
    assert host.ask(struct.pack("<BIB", 4, 0x5000000, 7) + read(0x5000000)) == bytes(9)
    assert host.ask(bytes([10, 199])) == b"\0"  # There is no such state.
    with host.connect() as first, host.connect() as second:
        first.sendall(struct.pack("<IB", 5, 15) * 2)
        assert first.recv(99) == struct.pack("<IBI", 9, 0, 0)
        second.sendall(struct.pack("<IB", 5, 15))
        for deaf in (first, second):
            deaf.settimeout(0.3)
            with pytest.raises(TimeoutError):
                deaf.recv(99)
        first.close()
        second.settimeout(10)
        assert second.recv(99) == struct.pack("<IBI", 9, 0, 0)


def test_any_span_reads_and_writes_exactly(rig):
    chance = random.Random(1)
    model = bytearray(chance.randbytes(700_000))
    (rig.home.work / "noise").write_bytes(model)
    rig.run("mcp.write(0x400000, mcp.load('noise'))")
    for _ in range(60):
        at, data = chance.randrange(300), chance.randbytes(chance.randrange(1, 30))
        model[at : at + len(data)] = data
        seen = rig.run(f"mcp.write(0x400000 + {at}, mcp.hex('{data.hex()}')) return mcp.bytes(0x80400003, 400)")
        assert seen.value == model[3:403]
    assert rig.run("mcp.bytes(0x400001, 699998)").value == model[1:-1]
    assert "no CPU bus at 0x5000000" in rig.attempt("mcp.write(0x5000000, 1)").text


def test_from_a_search_to_a_freeze_and_its_code(rig):
    rig.run(f"mcp.write({HEALTH}, 31337, 'u32') s = mcp.search{{type = 'u32'}}", timeout_ms=120_000)
    narrowed = f"mcp.write({HEALTH}, 31330, 'u32') return s:filter('decreased', 7):addresses()"
    assert rig.run(narrowed, timeout_ms=120_000).value == [HEALTH]
    rig.run(f"mcp.freeze({HEALTH}, 99, 'u32') mcp.write({HEALTH}, 5, 'u32')")
    wait_for(lambda: rig.run(f"mcp.read({HEALTH}, 'u32')").value == 99)
    code = "mcp.write(0x300000, mcp.hex('E0FFBD27 0800E003')) return mcp.disassemble(0x300000, 2)[2].code"
    assert rig.run(code).value == "jr $ra"


def test_time_is_the_clocks_and_replies_say_so(rig):
    began, result = time.monotonic(), rig.run("local start = mcp.frame() mcp.wait(30) return mcp.frame() - start")
    assert (result.value, time.monotonic() - began > 0.2) == (30, True)
    assert "(by the clock)" in result.trailer()
    assert {name for name, has in rig.run("mcp.info().capabilities").value.items() if has} == {"states"}
    for code in ("mcp.hold()", "mcp.press('Cross')", "mcp.screenshot()", "mcp.reset()", "mcp.who_writes(0)"):
        assert "PCSX2 cannot" in rig.attempt(code).text, code


def test_a_state_is_confirmed_and_leaves_no_file(rig, host):
    folder = host.data / "sstates"
    persons = folder / "20270101-000000 (00000000).01.p2s"
    persons.write_bytes(b"the person's")
    spare = "mcp.bytes(0xF0000, 0x10000)"
    rig.run(f"mcp.write({HEALTH}, 1) before = {spare} mcp.save_state('one') mcp.write({HEALTH}, 2)", timeout_ms=60_000)
    loaded = rig.run(f"mcp.load_state('one') return mcp.read({HEALTH}), {spare} == before", timeout_ms=60_000)
    assert loaded.values == (1, True)
    assert [(file, file.read_bytes()) for file in folder.iterdir()] == [(persons, b"the person's")]

    (file,) = (rig.home.root / "states").glob("one@*")
    mark, _, stored = file.read_bytes().partition(b"\n")
    with zipfile.ZipFile(empty := BytesIO(), "w") as archive:
        archive.writestr("nothing", "")
    file.write_bytes(mark + b"\n" + msgpack.packb(msgpack.unpackb(stored) | {"data": empty.getvalue()}))
    assert "could not load" in rig.attempt(f"mcp.write({HEALTH}, 3) mcp.load_state('one')", 60_000).text
    assert rig.run(f"mcp.read({HEALTH}), {spare} == before").values == (3, True)


def test_another_client_gets_its_turn_and_keeps_no_write_waiting(rig, host):
    rig.run(f"mcp.write({HEALTH}, 1)")
    with host.connect() as other:
        assert host.ask(read(HEALTH), other)[:2] == b"\0\1"
        refused = rig.attempt(f"mcp.write({HEALTH}, 2)")
        assert (refused.outcome, "one PINE client at a time" in refused.text) == ("did_not_run", True)
    assert rig.run(f"mcp.read({HEALTH})").value == 1


def test_it_recovers_from_a_stall(rig, host):
    rig.run(f"mcp.freeze({HEALTH}, 9)")
    host.freeze(True)
    try:
        # The freeze may have met the stall first, and then keeps the call from being heard.
        stalled = rig.attempt(f"mcp.read({COUNTER})", 30_000).body()
        assert "did not answer" in stalled or stalled.startswith("did not run: PCSX2 is not running")
    finally:
        host.freeze(False)
    wait_for(lambda: rig.attempt(f"mcp.write({HEALTH}, 1)").ok)
    wait_for(lambda: rig.run(f"mcp.read({HEALTH})").value == 9)


def test_the_tool_and_the_command_attach_once_and_detach(host):
    with Session(host.home) as lua:
        attached = lua.tool("emulators", action="attach", emulator="pcsx2", port=SLOT).text
        assert f"attached on port {SLOT}" in attached
        assert cli(host.home, "attach", "pcsx2", "--port", SLOT).stdout.split(":")[0] == attached.split(":")[0]
        assert lua.ok("mcp.info().system") == "PS2"
        assert "has no API of its own" in lua.ok("mcp.help('native')")
        assert "PCSX2 runs on" in lua.tool("emulators", action="stop").text
    assert host.alive()
    assert not Cards(host.home).all()


@pytest.mark.parametrize("name", each(PINE_HOSTS))
def test_with_no_game_and_after_it_has_quit(tmp_path, name):
    with running(name, tmp_path, game=False) as host, emulua.attach("pcsx2", SLOT) as game:
        assert "no game is loaded" in Rig(host.home, game).attempt("mcp.read(0)").text
        host.kill()
        wait_for(lambda: not Cards(host.home).all(), what="the side process to end")
        assert host.socket.exists()
        with pytest.raises(emulua.EmuluaError, match=r"no PCSX2 listens on PINE slot 50011.*PINE Settings"):
            emulua.attach("pcsx2", SLOT)


def test_writes_freezes_and_loads_are_undone(rig):
    look = f"return mcp.read({HEALTH}), #mcp.callbacks()"
    rig.run(f"mcp.clear() mcp.write({HEALTH}, 1) mcp.save_state('one')")
    rig.run(f"mcp.write({HEALTH}, 2)")
    rig.run(f"mcp.load_state('one') mcp.freeze({HEALTH + 1}, 3)", timeout_ms=60000)
    assert rig.run(f"mcp.undo() {look}", timeout_ms=60000).values == (2, 0)
    assert rig.run(f"mcp.undo() {look}").values == (1, 0)
    assert rig.run(f"mcp.redo() {look}").values == (2, 0)


def test_old_bytes_keep_to_the_historys_memory(host):
    with emulua.attach("pcsx2", SLOT, unsafe=True) as game:
        limit = f"{IMPORT} import('base.limits').history_bytes ="
        game.execute(f"{limit} 20000")
        for value in range(40):
            game.execute(f"mcp.write({HEALTH}, ('\\{value}'):rep(1000))")
        assert "can be undone" in Rig(host.home, game).attempt("mcp.undo(30)").text
        assert game.execute(f"mcp.undo(8) {limit} 64 << 20 return mcp.read({HEALTH})").value == 31
