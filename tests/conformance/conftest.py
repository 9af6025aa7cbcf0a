import shutil

import pytest

from tests.conformance import NATIVE
from tests.conftest import AWKWARD
from tests.hosts import GAMES, home_at
from tests.hosts.side import ALL_HOSTS
from tests.session import RefusedError, Session

#: For each capability, a call that needs it.
NEEDING = {
    "registers": "mcp.registers()",
    "watch": "mcp.who_writes('health', 1)",
    "step": "mcp.step()",
    "coverage": "mcp.coverage()",
    "patches": "mcp.patch(0, 0)",
    "reset": "mcp.reset()",
    "rewind": "mcp.rewind(1)",
}

BOOT = """
    mcp.hold()
    mcp.symbols("quest.sym")
    assert(mcp.wait_until(function() return mcp.read("health") == 100 and mcp.read("score", "u16") == 1000 end))
    mcp.wait(10)
    mcp.save_state("booted")
"""
FRESH = """
    for name in pairs(_G) do _G[name] = nil end
    mcp.clear() mcp.unpatch("all") mcp.hold() mcp.load_state("booted", {save = "restore"})
"""


def pytest_generate_tests(metafunc):
    """A test runs on each host over both transports. One marked for `systems` runs on those ROMs instead,
    over one transport; one marked `only` on that kind of emulator; and one marked `game` on that and not Tiny Quest."""
    systems, only = (metafunc.definition.get_closest_marker(name) for name in ("systems", "only"))
    game = getattr(metafunc.definition.get_closest_marker("game"), "args", ())
    setups = [
        (name, transport, system, *game)
        for name, host in ALL_HOSTS.items()
        for system in (systems.args if systems else ["gb"])
        for transport in host.transports[: 1 if systems else 2]
        if system in host.systems and (not only or host.kind in only.args)
    ]
    marked = [pytest.param(s, id="-".join(s), marks=pytest.mark.xdist_group("-".join(s))) for s in setups]
    metafunc.parametrize("setup", marked, indirect=True, scope="package")


def pytest_collection_modifyitems(items):
    """Each emulator is started once."""
    ours = [index for index, item in enumerate(items) if "setup" in getattr(item, "fixturenames", ())]
    in_order = sorted((items[index] for index in ours), key=lambda item: item.callspec.params["setup"])
    for index, item in zip(ours, in_order, strict=True):
        items[index] = item


@pytest.hookimpl(wrapper=True)
def pytest_pyfunc_call(pyfuncitem):
    """A case ends well at a refusal that its host's capabilities predict."""
    try:
        return (yield)
    except RefusedError as refusal:
        pyfuncitem.user_properties.append(("refused", str(refusal)))
        return True


@pytest.fixture(scope="package")
def setup(request, tmp_path_factory):
    name, transport, system, game = (*request.param, "quest")[:4]
    folder = tmp_path_factory.mktemp(name)
    home = home_at(folder / AWKWARD)
    shutil.copy(GAMES / f"{game}.{system}.sym", home.work / "quest.sym")
    shutil.copy(GAMES / "quest.tbl", home.work)
    with (
        ALL_HOSTS[name](home, folder / "host", f"{game}.{system}", sockets=transport == "socket") as host,
        Session(home, "--transport", transport) as session,
    ):
        session.ok(BOOT)
        if host.lacks:
            lacking = session.ok(
                "for name, has in pairs(mcp.info().capabilities) do if not has then print(name) end end"
            )
            assert set(lacking.split()) == host.lacks
            session.refusals = [session.ok(f"select(2, pcall(function() {NEEDING[name]} end))") for name in host.lacks]
        yield host, session


@pytest.fixture
def host(setup):
    return setup[0]


@pytest.fixture(autouse=True)
def lua(setup):
    """The session, with the game held just after it has booted."""
    host, session = setup
    session.ok(FRESH)
    session.ok(NATIVE[host.kind])
    yield session
    assert host.alive(), host.console()[-2000:]
