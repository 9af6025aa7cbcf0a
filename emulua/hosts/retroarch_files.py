"""Where RetroArch keeps its settings, for finding its cores and for attaching to it."""

import re
import sys
from collections.abc import Mapping
from pathlib import Path

_SETTING = re.compile(r'^[ \t]*(\w+)[ \t]*=[ \t]*(?:"([^"\n]*)|([^\s#]*))', re.MULTILINE)


def _user_folder(variables: Mapping[str, str]) -> Path:
    return Path(variables.get("HOME") or Path.home())


def homes(variables: Mapping[str, str], program_folder: Path | None = None) -> list[Path]:
    """The folders that may hold its settings and all else, for a process with these variables."""
    user = _user_folder(variables)
    if sys.platform == "win32":
        steam = Path(variables.get("PROGRAMFILES(X86)", "C:/Program Files (x86)"), "Steam/steamapps/common/RetroArch")
        usual = [Path("C:/RetroArch-Win64"), Path("C:/RetroArch"), user / "AppData/Roaming/RetroArch", steam]
        return [program_folder] if program_folder else usual
    if sys.platform == "darwin":
        return [user / "Library/Application Support/RetroArch", user / "Documents/RetroArch"]
    own = Path(variables.get("XDG_CONFIG_HOME") or user / ".config", "retroarch")
    packaged = [".var/app/org.libretro.RetroArch/config/retroarch", "snap/retroarch/current/.config/retroarch"]
    return [own] if program_folder else [own, *(user / folder for folder in packaged)]


def config_in(home: Path) -> Path:
    return home / ("config/retroarch.cfg" if sys.platform == "darwin" else "retroarch.cfg")


def read_settings(path: Path | None) -> dict[str, str]:
    """Lines of `name = "value"`, as its settings and its cores' info files have."""
    text = path.read_text("utf-8-sig", "replace") if path and path.is_file() else ""
    return {name: quoted or bare for name, quoted, bare in reversed(_SETTING.findall(text))}  # The first one counts.


def expand(value: str, variables: Mapping[str, str], program_folder: Path) -> Path | None:
    """A path in its settings may begin with "~" for the user's folder, or ":" for the program's."""
    if value in ("", "default"):
        return None
    base = {"~": _user_folder(variables), ":": program_folder}.get(value[0])
    return base / value[1:].lstrip("/\\") if base else Path(value)
