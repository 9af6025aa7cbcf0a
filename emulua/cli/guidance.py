"""The steps that `emulua setup` prints."""

import json
import textwrap
from pathlib import Path

import tomlkit

from emulua.cli import clients
from emulua.paths import Home

RETROARCH = (
    "RetroArch: under Settings > Network, switch on Network Commands (network_cmd_enable), and for input Network "
    "RetroPad and User 1 Network RetroPad (network_remote_enable, network_remote_enable_user_p1). Restart it, then: "
    "emulua attach retroarch. RetroArch then listens on every interface, with no password, so anyone on your network "
    "can control it unless a firewall blocks UDP ports 55355 and 55400"
)
PCSX2 = "PCSX2: tick Enable under Settings > Advanced > PINE Settings (EnablePINE), then: emulua attach pcsx2"


def _wrapped(text: str) -> str:
    return textwrap.fill(text, 110, initial_indent="  ", subsequent_indent=" " * 11)


def _by_hand(home: Home) -> str:
    codex = textwrap.indent(tomlkit.dumps({"mcp_servers": {"emulua": clients.entry(home)}}).strip(), "    ")
    return f"""\
2. Add the server to your MCP client, with `emulua setup --client NAME` or by hand.

  claude-code (.mcp.json), claude-desktop (claude_desktop_config.json), cursor (.cursor/mcp.json):
    {json.dumps({"mcpServers": {"emulua": clients.entry(home)}}, ensure_ascii=False)}
  vscode (.vscode/mcp.json):
    {json.dumps({"servers": {"emulua": clients.entry(home, "servers")}}, ensure_ascii=False)}
  codex (~/.codex/config.toml):
{codex}"""


def steps(home: Home, changed: list[Path]) -> str:
    """`changed` are the clients' files that emulua is now in."""
    added = f"2. Restart your MCP client. emulua is now in {' and '.join(map(str, changed))}"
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

{_wrapped(RETROARCH)}
{_wrapped(PCSX2)}

{added if changed else _by_hand(home)}

3. Check it: emulua doctor"""
