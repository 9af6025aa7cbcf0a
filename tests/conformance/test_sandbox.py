"""What a snippet cannot reach unless the person allows it."""

import re

import pytest

from tests.session import Session

EVERYWHERE = """
    os.execute("echo")
    os.exit()
    os.getenv("HOME")
    os.tmpname()
    os.setlocale("C")
    os.remove("../states/index.txt")
    os.rename("a", "../a")
    io.popen("echo")
    io.tmpfile()
    io.open("/etc/passwd")
    io.open("..\\\\run\\\\x", "w")
    io.open("sub/../../x", "w")
    io.open("C:x", "w")
    io.open("x\\0/y", "w")
    io.open("NUL.txt", "w")
    io.open("com1", "w")
    io.open(".. /x", "w")
    io.open(mcp.info().work_folder .. "../x", "w")
    io.lines("../states/index.txt")
    io.output("../x")
    io.input("../states/index.txt")
    dofile("../bridges/mgba.lua")
    loadfile("../bridges/mgba.lua")
    require("socket.core")
    package.loadlib("libc.so.6", "system")
    load(string.dump(function() end))
    load("return os.exit()")()
    debug.getregistry()
    debug.sethook()
    debug.getupvalue(print, 1)
    collectgarbage("stop")
    mcp.save("../x", "")
    mcp.load("../states/index.txt")
    mcp.symbols("/etc/passwd")
"""
NATIVE = {
    "mgba": """
        socket.bind("127.0.0.1", 1)
        _socket.create()
        emu:screenshot("../x.png")
        emu:saveStateFile("../x")
        emu:loadStateFile("../x")
        emu:saveStateSlot(1)
        emu:loadFile("x")
        emu:loadSaveFile("x", false)
    """,
    "mesen": "emu.stop(0)",
    "bizhawk": """
        luanet.import_type("System.IO.File")
        comm.httpGet("")
        SQL.createdatabase("x")
        client.exit()
        client.getconfig()
        client.openrom("x")
        client.screenshot("../x.png")
        savestate.save("../x")
        savestate.saveslot(1)
        gui.drawImage("../x.png", 0, 0)
    """,
}


def test_each_refusal_says_how_to_lift_it(lua, host):
    for code in re.findall(r"\S.*", EVERYWHERE + NATIVE.get(host.kind, "")):
        assert re.search(r"the sandbox refuses .* --unsafe", lua.error(code)), code
    assert not list(lua.home.root.glob("x*"))


def test_nothing_leads_back_to_the_real_libraries(lua):
    assert (
        lua.ok("""
        local seen, found = {}, {}
        local function walk(value, path)
          if type(value) == "userdata" then found[#found + 1] = path end
          if type(value) ~= "table" or seen[value] then return end
          seen[value] = true
          if rawget(value, "emulua_bridge") then found[#found + 1] = path end
          for key, field in next, value do walk(field, path .. "." .. tostring(key)) end
          walk(getmetatable(value), path .. " metatable")
        end
        walk(_G, "_G") walk(getmetatable(""), "string") walk(load("return _ENV")(), "load")
        local pieces = {string.dump(function() end)}
        return found, getmetatable(io.open("f", "w")), (load(function() return table.remove(pieces) end))""")
        == "{}\nnil\nnil"
    )


def test_no_tool_argument_lifts_it(lua):
    assert "unsafe: Extra inputs are not permitted" in lua.error("os.getenv('HOME')", unsafe=True)


def test_ordinary_io_works_in_the_work_folder(lua):
    assert (
        lua.ok("""
        local file = assert(io.open("notes é.lua", "w")) file:write("return 1 + ", 2, "\\n") file:close()
        os.rename("notes é.lua", "lib.lua")
        io.write("written\\n")
        return io.lines(mcp.info().work_folder .. "lib.lua")(), dofile("./lib.lua"), require("lib")""")
        == "written\nreturn 1 + 2\n3\n3"
    )


@pytest.mark.systems("gb")
def test_the_person_lifts_it_for_their_own_server_only(lua):
    with Session(lua.home, "--unsafe") as unsafe:
        assert unsafe.ok("getenv = os.getenv return getenv('EMULUA_HOME'):sub(-5)") == lua.home.root.name[-5:]
        assert "the sandbox refuses" in lua.error("getenv('HOME')")
