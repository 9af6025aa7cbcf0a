"""Hosts for emulators that have no Lua: the bridge runs in a side process, and reaches them through Python."""

#: Of the emulators that can be attached to.
DEFAULT_PORTS = {"retroarch": 55355, "pcsx2": 28011}
