"""Every Lua example in the help and the docs runs, on the project's Game Boy game.

The blocks under one heading are consecutive calls. A `-->` comment gives what its call returns.
"""

import re

import pytest

from tests.session import ROOT

PAGES = [
    ROOT / "README.md",
    *(ROOT / "docs").glob("*.md"),
    *(ROOT / "bridges" / "emulua" / "help").glob("*.md"),
]
KINDS = ("mesen", "mgba", "bizhawk")


def examples():
    for page in sorted(PAGES):
        for section in re.split(r"\n(?=#+ )", page.read_text("utf-8")):
            if blocks := re.findall(r"```lua\n(.*?)```", section, re.DOTALL):
                title = section.partition("\n")[0].strip("# ")
                kind = page.stem if page.stem in KINDS else "log" if "(Mesen," in title else None
                yield pytest.param(kind, blocks, id=f"{page.parent.name}/{page.stem}:{title}")


@pytest.mark.systems("gb")
@pytest.mark.parametrize(("kind", "blocks"), list(examples()))
def test_example(lua, host, kind, blocks):
    if kind == "log" and lua.ok("mcp.info().capabilities.coverage") == "true":
        kind = None
    if kind not in (None, host.kind):
        assert "attempt to" in lua.error(blocks[0]) or "Mesen does" in lua.error(blocks[0])
        return
    if host.kind == "retroarch" and "what_draws" in blocks[0]:  # Its Gambatte shows no video registers.
        assert "only mcp.tiles works" in lua.error(blocks[0])
        return
    for block in blocks:
        shown = lua.ok(block, timeout_ms=60_000)
        if expected := "\n".join(re.findall(r"--> (.*)", block)):
            assert re.sub(r"\A(\[.*\]\n)+", "", shown) == expected  # Notices come first.
