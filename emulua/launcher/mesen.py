"""Starts the user's Mesen with the bridge loaded, and their settings and saves untouched."""

import os
import sys
from pathlib import Path

import platformdirs
import psutil

from emulua.errors import EmuluaError
from emulua.launcher.programs import read_settings

CANNOT_RUN = (".md", ".gen", ".a26")


def copy_name(name: str, mark: str) -> str:
    """No switch moves Mesen's folder of saves, where it names each after the ROM. The bridge hides the mark."""
    return f"{Path(name).stem} [emulua {mark}]{Path(name).suffix}"


def persons_save(program: Path, name: str) -> Path | None:
    """Mesen's home is the first of these that has its settings (UI/Config/ConfigManager.cs)."""
    base = platformdirs.user_documents_path() if sys.platform == "win32" else platformdirs.user_config_path()
    for home in (program.parent, base / "MesenCE", base / "Mesen2"):
        if (home / "settings.json").exists():
            preferences = read_settings(home / "settings.json").get("Preferences", {})
            moved = preferences.get("OverrideSaveDataFolder") and preferences.get("SaveDataFolder")
            files = (Path(moved or home / "Saves", name).with_suffix(suffix) for suffix in (".sav", ".srm"))
            return max(filter(os.path.exists, files), key=os.path.getmtime, default=None)
    return None


def command(program: Path, rom: Path, bridge: Path) -> list[str]:
    # Mesen reads its single-instance setting before any switch, and would pass this ROM to the open window.
    if any(process.info["name"] in ("Mesen", "Mesen.exe") for process in psutil.process_iter(["name"])):
        raise EmuluaError(
            "Mesen is already open, and starting it again would replace the game in that window; "
            "have the person load the bridge there (`emulua setup` prints the steps), or close it"
        )
    switches = ["debug.scriptWindow.allowIoOsAccess", "debug.scriptWindow.allowNetworkAccess"]
    switches += [f"{system}.disableFrameSkipping" for system in ("snes", "gba", "pcEngine")]
    return [str(program), "--doNotSaveSettings", *(f"--{name}=true" for name in switches), str(rom), str(bridge)]
