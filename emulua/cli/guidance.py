"""What `emulua setup` and `emulua doctor` tell a person."""

import json
import os
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from emulua import install
from emulua.client import Client
from emulua.errors import EmuluaError
from emulua.launcher import cores, embedded, programs
from emulua.link.messages import Request
from emulua.paths import Home

Finding = tuple[Literal["ok", "note", "problem"], str]

_RETROARCH = (
    "RetroArch: under Settings > Network, switch on Network Commands (network_cmd_enable), and for input Network "
    "RetroPad and User 1 Network RetroPad (network_remote_enable, network_remote_enable_user_p1). Restart it, then: "
    "emulua attach retroarch. RetroArch then listens on every interface, with no password, so anyone on your network "
    "can control it unless a firewall blocks UDP ports 55355 and 55400"
)
_PCSX2 = "PCSX2: tick Enable under Settings > Advanced > PINE Settings (EnablePINE), then: emulua attach pcsx2"


def _wrapped(text: str) -> str:
    return textwrap.fill(text, 110, initial_indent="  ", subsequent_indent=" " * 11)


def steps(home: Home) -> str:
    entry: dict[str, object] = {"command": sys.executable, "args": ["-m", "emulua", "serve"]}
    codex = "\n    ".join(f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in entry.items())
    if home.moved:
        entry["env"] = {"EMULUA_HOME": str(home.root)}
        codex += f"\n    env = {{ EMULUA_HOME = {json.dumps(str(home.root), ensure_ascii=False)} }}"
    return f"""\
1. Load the bridge in your emulator, with a game open.

  mGBA     Tools > Scripting, then File > Load script:
           {home.bridges / "mgba.lua"}
  Mesen    Debug > Script Window. In Script > Settings, tick "Allow access to I/O and OS functions", and
           for speed "Allow network access". Then open and run:
           {home.bridges / "mesen.lua"}
  BizHawk  Tools > Lua Console, then Script > Open Script:
           {home.bridges / "bizhawk.lua"}

   These two need no script.

{_wrapped(_RETROARCH)}
{_wrapped(_PCSX2)}

2. Add the server to your MCP client.

  Claude Code (.mcp.json), Claude Desktop (claude_desktop_config.json), Cursor (.cursor/mcp.json):
    {json.dumps({"mcpServers": {"emulua": entry}}, ensure_ascii=False)}
  VS Code (.vscode/mcp.json):
    {json.dumps({"servers": {"emulua": {"type": "stdio"} | entry}}, ensure_ascii=False)}
  Codex (~/.codex/config.toml):
    [mcp_servers.emulua]
    {codex}

3. Check it: emulua doctor"""


def examine() -> Iterator[Finding]:
    home = Home()
    try:
        home.prepare()
    except EmuluaError as error:
        yield "problem", str(error)
        return
    yield "ok", f"the meeting folder {home.root} is private"
    journal = home.journal()
    if journal.exists() and not os.access(journal, os.W_OK):
        yield (
            "problem",
            f"the journal in {journal} cannot be written, so no call will run; mend its permissions",
        )
    if install.is_current(home):
        yield "ok", f"the bridge scripts in {home.bridges} are current"
    elif home.bridges.exists():
        yield (
            "problem",
            "the bridge scripts are from another version: run `emulua setup`, and load them again",
        )
    else:
        yield "note", "the bridge scripts are not installed: run `emulua setup`"
    yield from _launchers(home)
    yield "note", _RETROARCH
    yield "note", _PCSX2
    yield from _emulators()


def _launchers(home: Home) -> Iterator[Finding]:
    try:
        embedded.host_program()
        yield "ok", "the embedded mGBA is built"
    except EmuluaError as error:
        yield "note", str(error).splitlines()[0]
    for kind in programs.NAMES:
        program = programs.find(home, kind)
        if program and program.is_file():
            yield "ok", f"{kind} can be launched: {program}"
        else:
            yield "problem" if program else "note", f"to launch {kind}, name it: emulua setup --{kind} PATH"
    for rom in map(Path, ("game.nes", "game.sfc", "game.gb")):
        try:
            yield "ok", f"libretro can launch {rom.suffix} files: {cores.require(home, rom)}"
        except EmuluaError as error:
            yield "note", str(error)


def _emulators() -> Iterator[Finding]:
    with Client("cli") as client:
        cards, problems = client.cards.public(), client.cards.problems
        for problem in problems:
            yield "problem", problem
        if not cards and not problems:
            yield "note", "no emulator is connected: load the bridge in one, or use `emulua launch ROM`"
        for card in cards:
            result = client.execute(Request("1", "", 2000, pristine=True, quiet=True), card.id)
            if result.ok:
                yield "ok", f"{card.describe()}; it answers over {client.connect(card).transport}s"
            else:
                yield "problem", f"{card.id}: {result.text}"
