"""The first commands: the demo, adding emulua to a client, and the doctor."""

import json
import re
import shutil
import subprocess
import sys
import tomllib
import venv

import pytest
from mcp import StdioServerParameters

from emulua import install
from emulua.cli import clients
from emulua.errors import EmuluaError
from emulua.launcher import cores
from emulua.paths import DEMO_GAMES
from tests.hosts import WINDOWS, not_on_windows
from tests.session import ROOT, Session, cli

NO_MGBA = {"CC": "false", "CFLAGS": "-DNO_MGBA"}
ARGS = ["-P", "-m", "emulua", "serve"]


@not_on_windows
@pytest.mark.parametrize("game", DEMO_GAMES[1:3], ids=lambda game: game.suffix)
def test_the_demo_on_the_one_core_that_is_there(home, tmp_path, game):
    shutil.copy(cores.require(home, game), tmp_path)
    shown = cli(home, "demo", env=NO_MGBA | {"EMULUA_CORES": str(tmp_path)})
    assert shown.returncode == 0, shown.stderr
    assert all(part in shown.stdout for part in (game.name, "value = 93}", "Left out", "\n99\n"))


def test_the_demo_with_nothing_says_what_to_install(home, tmp_path):
    shown = cli(home, "demo", env=NO_MGBA | {"EMULUA_CORES": str(tmp_path), "EMULUA_MESEN": ""})
    assert shown.returncode == 1
    assert all(part in shown.stderr for part in ("setup --mesen PATH", "setup --bizhawk PATH", "Online Updater"))


OTHER = '"other": {"command": "x", "env": {"KEY": "a // b,}", "big": 1e999}}'
FILES = {
    "absent": None,
    "empty": "",
    "bare": "{}",
    "others": '{\n\t"theme": "é",\n\t"SERVERS": {\n\t\tOTHER\n\t}\n}\n',
    "windows": '\ufeff{\r\n  "SERVERS": {OTHER}\r\n}',
    "comments": '// mine {\n{\n  /* "SERVERS": 1, */ "inputs": [1,],\n  "SERVERS": { // why\n    OTHER,\n  },\n}\n',
    "no servers": '{"theme": {"SERVERS": {}}}',
}


@pytest.mark.parametrize("container", ["mcpServers", "servers"])
@pytest.mark.parametrize("form", FILES)
def test_a_clients_file_keeps_every_byte(home, tmp_path, form, container):
    file = tmp_path / "new folder/mcp.json"
    before = (FILES[form] or "").replace("SERVERS", container).replace("OTHER", OTHER).encode()
    if FILES[form] is not None:
        file.parent.mkdir()
        file.write_bytes(before)
    clients.add(home, clients.Settings(file, container))
    after = file.read_bytes()
    rest = iter(after)
    assert all(byte in rest for byte in before)
    assert (b"\r\n" in before) == (after.count(b"\n") == after.count(b"\r\n"))
    servers = json.loads(clients._plain(after.decode("utf-8-sig")))[container]
    assert (servers["emulua"]["command"], servers["emulua"]["args"]) == (sys.executable, ARGS)
    assert ("other" in servers) == (b"other" in before)
    clients.add(home, clients.Settings(file, container))
    assert file.read_bytes() == after
    assert list(file.parent.iterdir()) == [file]


def test_an_old_entry_keeps_what_the_person_added(home, tmp_path):
    old = {"command": "gone", "args": ["server.py", "--unsafe"], "env": {"EMULUA_LOG": "info"}, "timeout": 5}
    (tmp_path / ".mcp.json").write_text(json.dumps({"mcpServers": {"emulua": old, "z": {}}}))
    assert re.search("problem .*starts gone", cli(home, "doctor", cwd=tmp_path).stdout)
    assert str(tmp_path / ".mcp.json") in cli(home, "setup", "--client", "claude-code", cwd=tmp_path).stdout
    env = {"EMULUA_LOG": "info", "EMULUA_HOME": str(home.root)}
    new = old | {"command": sys.executable, "args": [*ARGS, "--unsafe"], "env": env}
    assert json.loads((tmp_path / ".mcp.json").read_text("utf-8")) == {"mcpServers": {"emulua": new, "z": {}}}
    assert "claude-code starts emulua" in cli(home, "doctor", cwd=tmp_path).stdout


@pytest.mark.parametrize("text", ['{"mcpServers": {"a": 1}', "[]", '{"mcpServers": []}', "{'single': 1}", "\0"])
def test_a_file_that_cannot_be_understood_is_left(home, tmp_path, text):
    (tmp_path / "mcp.json").write_text(text)
    with pytest.raises(EmuluaError, match="was left as it is"):
        clients.add(home, clients.Settings(tmp_path / "mcp.json"))
    assert (tmp_path / "mcp.json").read_text() == text


@pytest.mark.parametrize("old", ["", '[mcp_servers.emulua] # ours\ncommand = "gone"\ntool_timeout_sec = 9\n'])
def test_codex(home, tmp_path, old):
    before = f'# mine\nmodel = "m"\n\n[mcp_servers.other]\ncommand = "x" # why\n\n{old}[tui]\nx = 1\n'
    (tmp_path / "config.toml").write_text(before)
    assert cli(home, "setup", "--client", "codex", env={"CODEX_HOME": str(tmp_path)}).returncode == 0
    after = (tmp_path / "config.toml").read_text("utf-8")
    assert set(before.splitlines()) - set(after.splitlines()) <= {'command = "gone"'}
    settings = tomllib.loads(after)
    assert (settings["mcp_servers"]["emulua"]["args"], settings["tui"]) == (ARGS, {"x": 1})


@not_on_windows
def test_a_linked_private_file_stays_so(home, tmp_path):
    (tmp_path / "real.json").write_text("{}")
    (tmp_path / "real.json").chmod(0o640)
    (tmp_path / "link.json").symlink_to("real.json")
    clients.add(home, clients.Settings(tmp_path / "link.json"))
    assert (tmp_path / "link.json").is_symlink() and "emulua" in (tmp_path / "real.json").read_text()
    assert (tmp_path / "real.json").stat().st_mode & 0o777 == 0o640


def test_the_doctor_finds_an_old_bridge_that_is_still_loaded_and_a_missing_core(home, embedded, tmp_path):
    assert cli(home, "doctor").returncode == 0
    (home.root / "cores.txt").write_text(f".nes\t{tmp_path / 'gone.so'}\n", "utf-8")
    assert re.search("problem .*gone.so has gone", cli(home, "doctor").stdout)
    embedded.kill()
    (home.bridges / "emulua/installed.txt").write_text("0123 *\n")
    embedded.start()
    install.bridges(home)
    assert re.search("problem .* runs an older bridge", cli(home, "doctor").stdout)


@pytest.mark.parametrize("arguments", [["-m", "emulua", "serve"], ARGS, [ROOT / "server.py"]], ids=["m", "P", "file"])
def test_the_server_starts_in_a_workspace_with_modules_of_the_same_names(home, tmp_path, arguments):
    for name in ("mcp", "click", "psutil"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('the workspace')")
    request = b'{"jsonrpc": "2.0", "id": 1, "method": "initialize"}\n'
    served = subprocess.run([sys.executable, *arguments], input=request, cwd=tmp_path, capture_output=True)
    assert b'"serverInfo"' in served.stdout, served.stderr


def checkout_on_windows(folder):
    """The environment is there already, so the script installs nothing."""
    for name in ("scripts/install.cmd", "pyproject.toml", "server.py"):
        (folder / name).parent.mkdir(exist_ok=True)
        shutil.copy(ROOT / name, folder / name)
    venv.create(folder / ".venv", system_site_packages=True)
    shutil.copy(ROOT / "pyproject.toml", folder / ".venv/installed")
    subprocess.run([folder / "scripts/install.cmd"], check=True)
    return folder


def test_the_checkouts_mcp_json_starts_the_server(home, tmp_path, monkeypatch):
    monkeypatch.chdir(checkout_on_windows(tmp_path) if WINDOWS else ROOT)
    entry = json.loads((ROOT / ".mcp.json").read_text())["mcpServers"]["emulua"]
    session = Session(home)
    session.parameters = StdioServerParameters(**entry, env={"EMULUA_HOME": str(home.root)})
    with session as lua:
        assert "no emulator is connected" in lua.tool("emulators").text
