"""Adds emulua to an MCP client's settings, and leaves every other byte of that file as it is."""

import json
import os
import re
import shutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import platformdirs
import tomlkit

from emulua import source
from emulua.errors import EmuluaError
from emulua.paths import Home

_STRING = r'"(?:[^"\\\n]|\\.)*"'
_COMMENT = re.compile(rf"({_STRING})|//[^\n]*|/\*.*?\*/", re.DOTALL)
_LAST_COMMA = re.compile(rf"({_STRING})|,(?=\s*[]}}])")
_BETWEEN = re.compile(r"[\s,:]*")


@dataclass(frozen=True)
class Settings:
    file: Path
    #: The key under which its servers are.
    container: str = "mcpServers"


def _claude_desktop() -> Path:
    """The Microsoft Store's package has an AppData of its own."""
    packaged = (platformdirs.user_data_path() / "Packages").glob("Claude_*/LocalCache/Roaming/Claude")
    return next(packaged, platformdirs.user_config_path(roaming=True) / "Claude") / "claude_desktop_config.json"


def settings_of(client: str) -> Settings:
    """Those of Claude Code, Cursor and VS Code belong to the project in the current folder."""
    return {
        "claude-code": Settings(Path(".mcp.json").absolute()),
        "claude-desktop": Settings(_claude_desktop()),
        "cursor": Settings(Path(".cursor/mcp.json").absolute()),
        "vscode": Settings(Path(".vscode/mcp.json").absolute(), "servers"),
        "codex": Settings(Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex", "config.toml"), "mcp_servers"),
    }[client]


def entry(home: Home, container: str = "mcpServers", old: dict[str, Any] | None = None) -> dict[str, Any]:
    """What the person has added to an `old` one stays: its options, variables and other fields."""
    old = old or {}
    given = old.get("args", [])
    ends = [at + 1 for at, word in enumerate(given) if word == "serve" or str(word).endswith("server.py")]
    made: dict[str, Any] = {"type": "stdio"} if container == "servers" else {}
    made |= old | {
        "command": sys.executable,
        "args": ["-P", "-m", "emulua", "serve", *(given[ends[0] :] if ends else [])],
    }
    return made | ({"env": old.get("env", {}) | {"EMULUA_HOME": str(home.root)}} if home.moved else {})


def _blanked(text: str, pattern: re.Pattern[str]) -> str:
    return pattern.sub(lambda match: match[1] or " " * len(match[0]), text)


def _plain(text: str) -> str:
    """VS Code's JSON may have comments and last commas. Everything stays at its place."""
    return _blanked(_blanked(text, _COMMENT), _LAST_COMMA)


def _members(plain: str, start: int) -> Iterator[tuple[str, int, int]]:
    """Of the object that starts there: each key, and where its value starts and ends."""

    def skip(at: int) -> int:
        return at + len((_BETWEEN.match(plain, at) or [""])[0])

    at, decode = skip(start + 1), json.JSONDecoder().raw_decode
    while plain[at] != "}":
        key, at = decode(plain, at)
        end = decode(plain, skip(at))[1]
        yield key, skip(at), end
        at = skip(end)


def _put_json(text: str, keys: list[str], value: object) -> str:
    plain = _plain(text)
    unit = (re.search(r'\n([ \t]+)"', text) or ["", "  "])[1]

    def dumped(value: object, depth: int) -> str:
        return json.dumps(value, indent=unit, ensure_ascii=False).replace("\n", "\n" + unit * depth)

    start, end = plain.index("{"), len(plain)
    for depth, key in enumerate(keys, 1):
        members = {name: (first, last) for name, first, last in _members(plain, start)}
        if key not in members:
            for inner in reversed(keys[depth:]):
                value = {inner: value}
            after = "," if members else "\n" + unit * (depth - 1)
            member = f"\n{unit * depth}{json.dumps(key)}: {dumped(value, depth)}{after}"
            return text[: start + 1] + member + text[start + 1 :]
        start, end = members[key]
    return text[:start] + dumped(value, len(keys)) + text[end:]


def _read(settings: Settings) -> tuple[str, dict[str, Any] | None]:
    """The file's text, and emulua's entry in it."""
    file = settings.file
    text = source.decode(file.read_bytes(), str(file)) if file.exists() else ""
    bare = text.removeprefix("\ufeff")
    try:
        found = tomlkit.parse(bare).unwrap() if file.suffix == ".toml" else json.loads(_plain(bare).strip() or "{}")
        for key in (settings.container, "emulua"):
            found = found.get(key, {})
        if not (isinstance(found.get("args", []), list) and isinstance(found.get("env", {}), dict)):
            raise ValueError("emulua's `args` must be a list, and its `env` a table")
    except (ValueError, AttributeError) as error:
        cause = error if isinstance(error, ValueError) else f"it has no table of servers under `{settings.container}`"
        raise EmuluaError(f"{file} was left as it is, since it cannot be understood: {cause}") from error
    return text, found or None


def command_in(settings: Settings) -> str | None:
    return (_read(settings)[1] or {}).get("command")


def add(home: Home, settings: Settings) -> None:
    original, old = _read(settings)
    new, text = entry(home, settings.container, old), original.removeprefix("\ufeff").replace("\r\n", "\n")
    if new == old:
        return
    if settings.file.suffix == ".toml":
        document = tomlkit.parse(text)
        servers = document.setdefault(settings.container, tomlkit.table(is_super_table=True))
        own = servers.setdefault("emulua", {})
        if "env" in new:  # As a table of its own, it would come between the next one and its comment.
            own.setdefault("env", tomlkit.inline_table()).update({"EMULUA_HOME": str(home.root)} if home.moved else {})
        own.update({key: new[key] for key in ("command", "args")})
        text = tomlkit.dumps(document)
    else:
        text = _put_json(text if _plain(text).strip() else f"{text}{{}}\n", [settings.container, "emulua"], new)
    file = settings.file.resolve()
    partial = file.with_name(f"{file.name}.new")
    file.parent.mkdir(parents=True, exist_ok=True)
    partial.touch(0o600)  # The file may hold keys.
    encoding = "utf-8-sig" if original.startswith("\ufeff") else "utf-8"
    partial.write_text(text, encoding, newline="\r\n" if "\r\n" in original else "\n")
    if file.exists():
        shutil.copymode(file, partial)
    partial.replace(file)
