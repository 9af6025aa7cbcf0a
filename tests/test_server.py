"""The MCP server itself: its tools, resources and pipes, and launching."""

import json
import os
import shutil
import signal
import time
import zipfile

import psutil
import pytest

import emulua
from emulua.link import wire
from emulua.link.cards import Cards
from emulua.paths import BRIDGES
from emulua.processes import process_lives
from emulua.server import tools
from tests.hosts import GAMES, HOSTS, Embedded, home_at, not_on_windows, wait_for
from tests.session import ROOT, Answer, Session, cli


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    with Session(home_at(tmp_path_factory.mktemp("server") / "home")) as opened:
        yield opened


def request(number, method, **params):
    return json.dumps({"jsonrpc": "2.0", "id": number, "method": method, "params": params})


def execute(number, code, **arguments):
    return request(number, "tools/call", name="execute_lua", arguments={"code": code, "description": "d"} | arguments)


def test_a_shell_pipeline_gets_every_reply(home, embedded):
    lines = [
        request(1, "initialize"),
        '{"jsonrpc":"2.0","method":"notifications/initialized"}',
        "",
        "not json",
    ]
    lines += [request(2, "tools/list"), execute(3, "mcp.release() mcp.wait(30) return 1 + 1")]
    lines += [execute(4, "'\\xED\\xA0\\x80'"), execute(5, "'\ud800'"), request(6, "no/such")]
    served = cli(home, "serve", input="\n".join(lines) + "\n")
    replies = {reply.get("id"): reply for reply in map(json.loads, served.stdout.splitlines())}
    assert served.returncode == 0
    assert replies[3]["result"]["content"][0]["text"].startswith("2\n---\n")
    assert replies[4]["result"]["content"][0]["text"].startswith('"\\xED\\xA0\\x80"')
    assert "error" in replies[6]
    assert [tool["name"] for tool in replies[2]["result"]["tools"]] == [
        "execute_lua",
        "clear_callbacks",
        "emulators",
    ]
    assert len(json.dumps(replies[2]["result"])) < 3900
    assert len(replies[2]["result"]["tools"][0]["description"]) < 2048


def test_each_schema_says_what_its_model_takes(session):
    listed = {tool.name: tool.input_schema for tool in session.portal.call(session.client.list_tools).tools}
    assert listed.keys() == tools.ARGUMENTS.keys()
    for name, model in tools.ARGUMENTS.items():
        assert list(listed[name]["properties"]) == list(model.model_fields)
        assert all(one["type"] in ("string", "integer") for one in listed[name]["properties"].values())
    assert listed["execute_lua"]["required"] == ["code", "description"]
    assert listed["execute_lua"]["properties"]["timeout_ms"] == {"type": "integer", "default": 10_000}
    assert listed["emulators"]["properties"]["action"]["enum"] == ["list", "launch", "reload", "attach", "stop"]


@pytest.mark.parametrize("unsafe", [False, True])
def test_the_annotations_promise_no_more_than_is_true(home, unsafe):
    with Session(home, *["--unsafe"] * unsafe) as lua:
        hints = {tool.name: tool.annotations for tool in lua.portal.call(lua.client.list_tools).tools}
    assert all(hint.destructive_hint and not hint.read_only_hint for hint in hints.values())
    assert [name for name, hint in hints.items() if hint.idempotent_hint] == ["clear_callbacks"]
    assert [name for name, hint in hints.items() if hint.open_world_hint is not False] == ["execute_lua"] * unsafe


def test_with_no_emulator_a_call_says_what_to_do(session):
    assert session.error("1").startswith("did not run: no emulator is connected. Launch one")
    assert "no emulator is connected" in session.tool("emulators", action="list").text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"code": "1"}, "description: Field required"),
        ({"code": 1, "description": ""}, "code: Input should be"),
        ({"code": "1", "description": "", "timeout_ms": 0}, "timeout_ms must be from 1"),
    ],
)
def test_bad_arguments_are_named(session, arguments, message):
    answer = session.tool("execute_lua", **arguments)
    assert answer.failed
    assert message in answer.text


@not_on_windows
def test_resources_are_the_text_of_mcp_help(session):
    resources = session.portal.call(session.client.list_resources).resources
    texts = {r.name: session.portal.call(session.client.read_resource, r.uri).contents[0].text for r in resources}
    assert set(texts) == {"mcp", "mesen", "mgba", "bizhawk", "libretro", "retroarch", "pcsx2"}
    session.tool("emulators", action="launch", rom=str(GAMES / "quest.gb"))
    assert texts["mcp"].startswith(session.ok("mcp.help()"))
    assert session.ok("mcp.help('native')").startswith(texts["mgba"])
    for name in session.ok(
        "local t = {} for name in pairs(mcp) do t[#t + 1] = name end return table.concat(t, ' ')"
    ).split():
        assert f"`mcp.{name}(" in session.ok(f"mcp.help('{name}')")
    assert session.tool("emulators", action="stop").text.startswith("stopped mgba-")


@not_on_windows
def test_one_client_sees_several_emulators(session, tmp_path):
    with zipfile.ZipFile(tmp_path / "zipped é.zip", "w") as archive:
        archive.write(GAMES / "quest.gba", "folder/quest.gba")
        archive.writestr("__MACOSX/folder/._quest.gba", "")
        archive.writestr("README.md", "")
    roms = [shutil.copy(GAMES / "quest.gb", tmp_path), tmp_path / "zipped é.zip"]
    ids = [session.tool("emulators", action="launch", rom=str(rom)).text.split()[1].rstrip(":") for rom in roms]
    assert "several emulators are connected" in cli(session.home, "run", "-e", "1").stderr
    assert "no connected emulator is 'mesen'" in session.error("1", emulator="mesen")
    assert [
        session.ok("mcp.wait(30) mcp.press('Start') mcp.wait(60) return mcp.info().system", emulator=one) for one in ids
    ] == ["GB", "GBA"]
    for one in ids:
        assert session.tool("emulators", action="stop", emulator=one).text == f"stopped {one}"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["quest.gb", "zipped é.zip"]
    wait_for(lambda: not list(session.home.run.iterdir()))


@not_on_windows
def test_unsuitable_roms_and_programs_get_clear_errors(session, tmp_path):
    (tmp_path / "text.gb").write_text("hello")
    (tmp_path / "notes.txt").write_text("hello")
    (tmp_path / "broken.zip").write_text("hello")
    zipfile.ZipFile(tmp_path / "empty.zip", "w").close()
    for method in (zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA):
        with zipfile.ZipFile(damaged := tmp_path / f"damaged{method}.zip", "w", method) as archive:
            archive.write(GAMES / "quest.gb", "quest.gb")
        damaged.write_bytes(damaged.read_bytes()[:45] + b"\xff" * 40 + damaged.read_bytes()[85:])
    for rom, kind, message in [
        (tmp_path / "missing.gb", None, "there is no ROM file at"),
        (tmp_path / "text.gb", None, "its header is wrong"),
        (tmp_path / "notes.txt", None, "does not look like a ROM"),
        (tmp_path / "notes.txt", "mgba", "mGBA does not recognise this ROM"),
        (tmp_path / "broken.zip", None, "cannot be unzipped"),
        *((damaged, None, "cannot be unzipped") for damaged in tmp_path.glob("damaged*")),
        ("a\0b.gb", None, "holds a NUL"),
        (tmp_path / ("long" * 99 + ".gb"), None, "name too long"),
        (tmp_path / "empty.zip", None, "holds 0 ROMs"),
        (GAMES / "quest.nes", "mgba", "only Game Boy and GBA"),
        (GAMES / "quest.nes", "mesen", "emulua setup --mesen PATH"),
        (GAMES / "quest.nes", "fceux", "the kinds are mgba, mesen, bizhawk"),
    ]:
        answer = session.tool("emulators", action="launch", rom=str(rom), emulator=kind)
        assert answer.failed
        assert message in answer.text


def test_what_a_server_launched_ends_when_it_is_killed(home):
    others = set(psutil.Process().children())
    with Session(home) as doomed:
        doomed.tool("emulators", action="launch", rom=str(GAMES / "quest.gb"))
        (card,) = Cards(home).all()
        (server,) = set(psutil.Process().children()) - others
        server.kill()
        wait_for(lambda: not process_lives(card.pid))


def test_stop_never_ends_the_persons_emulator(home, embedded):
    stopped = cli(home, "stop")
    assert stopped.returncode == 1
    assert "started by the person" in stopped.stderr
    assert embedded.alive()


def test_an_idle_second_server_takes_nothing_over(home, embedded):
    with Session(home) as working:
        working.ok("mcp.hold() mcp.on_frame(print)")
        with Session(home):
            pass
        answer = working.call("1")
    assert (answer.text, answer.held, answer.counts["callbacks"]) == ("1", True, 1)


def test_too_many_waiting_calls_are_refused(home, embedded):
    with Session(home) as flooded:
        calls = [flooded.begin("repeat until io.open('go')", timeout_ms=60_000) for _ in range(257)]
        assert "256 calls are already waiting" in Answer(calls.pop().result()).text
        (home.work / "go").touch()
        assert not any(call.result().is_error for call in calls)


@pytest.mark.parametrize("name", ["mesen-core", "mesen-standin", "bizhawk-real", "bizhawk-standin"])
def test_launching_the_users_own_emulator(home, tmp_path, name):
    host = HOSTS[name](home, tmp_path / "installed")
    program = host.install()
    before = program.with_name(host.settings_file).read_text()
    host.env |= {"DISPLAY": ":none"}
    host.env.pop("EMULUA_MESEN", None)
    try:
        if host.needs_display:
            host.start_display()
        assert cli(home, "setup", f"--{host.kind}", program).returncode == 0
        launched = cli(home, "launch", host.rom, "--emulator", host.kind, "--window", env=host.env)
        assert launched.stdout.endswith("(GB), running, launched by emulua\n"), launched.stderr
        (card,) = Cards(home).all()
        assert cli(home, "run", "-e", "mcp.info().emulator").stdout == f"{host.kind}\n"
    finally:
        stopped = cli(home, "stop")
        host.close()
    assert stopped.stdout == f"stopped {card.id}\n"
    assert not process_lives(card.pid)
    assert program.with_name(host.settings_file).read_text() == before


BROKEN_START = """local open = io.open
    function io.open(path, ...) return open(path:find("help/mcp.md$") and "nowhere" or path, ...) end"""


@pytest.mark.parametrize("name", HOSTS)
def test_a_start_that_fails_says_so_once(home, tmp_path, name):
    """The window's console cannot be read, so this bridge copies what it says to a file."""
    said = home.work / "said"
    with (home.bridges / "emulua/core/bridge.lua").open("r+", encoding="utf-8") as file:
        spy = """adapter.log = function(lines) io.open(import("base.home").root .. "/work/said", "a")
            :write(table.concat(lines, "\\n"), "\\n"):close() end local ok, problem = pcall(start"""
        text = file.read().replace("local ok, problem = pcall(start", spy)
        file.seek(0)
        file.write(text)
    host = HOSTS[name](home, tmp_path / "host").precede(BROKEN_START)
    try:
        host.spawn()
        host.load_bridge()
        wait_for(said.exists)
        time.sleep(1)
        assert host.alive()
        assert said.read_text().count("\n") == 1
        assert said.read_text().startswith("emulua could not start: ")
        assert "nowhere" in said.read_text()
        assert not list(home.logs.iterdir())
        assert not Cards(home).all()
    finally:
        host.close()


@pytest.mark.parametrize("room", [0, 1000])
def test_launching_on_a_full_disk_names_the_cause(home, room):
    resource = pytest.importorskip("resource")

    def fill_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    assert "File too large" in cli(home, "launch", GAMES / "quest.gb", preexec_fn=fill_disk).stderr
    assert not list(home.scratch.iterdir())


def test_a_launched_bridge_that_cannot_start_is_heard(home, tmp_path, monkeypatch):
    shutil.copytree(BRIDGES, tmp_path / "bridges")
    (tmp_path / "bridges" / "emulua" / "help" / "mcp.md").unlink()
    (home.bridges / "emulua" / "help" / "mcp.md").unlink()
    for module in ("launcher.embedded", "install"):
        monkeypatch.setattr(f"emulua.{module}.BRIDGES", tmp_path / "bridges")
    with pytest.raises(emulua.EmuluaError, match=r"emulua could not start: .*mcp.md"):
        emulua.launch(GAMES / "quest.gb")


def test_mesen_without_the_permission_says_which_box_to_tick(home, tmp_path):
    host = HOSTS["mesen-core" if os.environ.get("EMULUA_TEST_MESEN_CORE") else "mesen-standin"](home, tmp_path)
    host.switches, host.sockets = (), False
    host.spawn()
    try:
        wait_for(lambda: "Allow access to I/O and OS functions" in host.console())
    finally:
        host.close()


def test_both_sides_meet_whatever_their_temporary_and_xdg_folders(tmp_path):
    def environment(side):
        folders = {name: tmp_path / side / name for name in ("TMPDIR", "XDG_STATE_HOME", "XDG_RUNTIME_DIR")}
        return {"HOME": str(tmp_path / "Zoë Müller"), "EMULUA_HOME": ""} | {k: str(v) for k, v in folders.items()}

    host = Embedded(home_at(tmp_path / "Zoë Müller" / ".emulua"), tmp_path / "host")
    host.bridge, host.env = ROOT / "bridges" / "mgba.lua", os.environ | environment("emulator")
    with host:
        for side in ("server", "shell"):
            assert cli(host.home, "run", "-e", "1", env=environment(side)).stdout == "1\n"
        listed = cli(host.home, "log", "--json", env=environment("other")).stdout
    assert [json.loads(line)["seq"] for line in listed.splitlines()] == [1, 2]
    assert (tmp_path / "server" / "XDG_STATE_HOME" / "emulua" / "journal" / "calls.jsonl").exists()


def test_a_bridge_of_another_protocol_is_named(session):
    card = session.home.run / f"mesen-{os.getpid()}.card"
    card.write_bytes(b"EMLU\x00" + wire.encode({})[5:])
    try:
        assert "protocol 0 and this emulua 2: run `emulua setup`" in session.error("1")
        doctor = cli(session.home, "doctor")
        assert doctor.returncode == 1
        assert "speaks protocol 0" in doctor.stdout
    finally:
        card.unlink()
