"""The stand-ins have the real emulators' faults: each raw script here must see the same in both."""

import time
from contextlib import ExitStack

import pytest

from emulua import code_page
from tests.hosts import HOSTS, wait_for

mesen = pytest.mark.parametrize("name", ["mesen-standin", "mesen-core"])
bizhawk = pytest.mark.parametrize("name", ["bizhawk-standin", "bizhawk-real"])

REPORT = """
    local function report(...)
      local words = table.pack(...)
      for index = 1, words.n do words[index] = tostring(words[index]) end
      local line = "> " .. table.concat(words, " ")
      if not io then return print(line) end
      local file <close> = io.open(CONSOLE, "ab")
      file:write(line, "\\n")
    end
    local HEALTH, PAD, FRAMES, MAIN_LOOP = 0xC0A2, 0xC0AD, 0xC0A8, 0x1EC
"""
PRELUDE = {
    # `play` runs a function from the end of each frame, once the game has booted; `wait` ends its turn.
    "mesen": """
        local event, hook, memType = emu.eventType, emu.callbackType, emu.memType
        local function read(at) return emu.read(at, memType.gameboyDebug) end
        local function wait(frames) for _ = 1, frames do coroutine.yield() end end
        local function play(fn)
          local thread = coroutine.create(function()
            repeat wait(1) until read(HEALTH) == 100 and read(FRAMES) == 9 and read(FRAMES + 1) == 0
            fn()
          end)
          emu.addEventCallback(function()
            if coroutine.status(thread) == "suspended" then assert(coroutine.resume(thread)) end
          end, event.endFrame)
        end
    """,
    "bizhawk": """
        local read = memory.read_u8
        local function wait(frames)
          local target = emu.framecount() + frames
          repeat coroutine.yield() until emu.framecount() >= target
        end
        local function boot() repeat wait(1) until read(HEALTH) == 100 and read(FRAMES) == 9 end
    """,
}


@pytest.fixture
def probe(name, home, tmp_path):
    """Starts the emulator on a script, and gives its host."""
    with ExitStack() as stack:

        def start(code, folder="scripts", **settings):
            host = HOSTS[name](home, tmp_path / "host")
            stack.callback(host.close)
            vars(host).update(settings, bridge=tmp_path / folder / "probe.lua", cores=[("GB", "Gambatte")])
            host.bridge.parent.mkdir()
            console = "".join(f"\\{byte:03d}" for byte in code_page.for_lua(host.folder) + b"/reports.txt")
            host.bridge.write_text(REPORT.replace("CONSOLE", f'"{console}"') + PRELUDE[host.kind] + code, "utf-8")
            host.spawn()
            return host

        yield start


def reports(host, count):
    def so_far():
        file = host.folder / "reports.txt"
        text = file.read_text("utf-8", "replace") if file.exists() else host.console()
        return [line[2:] for line in text.split("\n")[:-1] if line.startswith("> ")]

    try:
        wait_for(lambda: len(so_far()) >= count or not host.alive())
    finally:
        print(host.console()[-2000:])  # Shown if the test fails.
    return so_far()


@mesen
def test_mesen_without_permissions(probe):
    assert reports(probe("report(io, os, require, package)", switches=()), 1) == ["nil nil nil nil"]


@mesen
@pytest.mark.parametrize(("folder", "sockets"), [("plain", True), ("it's", False)])
def test_mesen_script_identity_and_sockets(probe, folder, sockets):
    code = f"""
        report(debug.getinfo(1, "S").source, package.path:find("[/\\\\]{folder}.%?%.lua$") ~= nil,
          (pcall(require, "socket.core")))"""
    expected = "@probe.lua true true" if sockets else "@probe.lua false false"
    assert reports(probe(code, folder, sockets=sockets), 1) == [expected]


@mesen
def test_mesen_watchdog_watches_the_main_thread_only(probe):
    host = probe("""
        local function spin() local stop = os.time() + 3 repeat until os.time() >= stop end
        local ok, problem = pcall(spin)
        report(ok, problem:match("Maximum execution time"))
        local id
        id = emu.addEventCallback(function()
          emu.removeEventCallback(id, event.endFrame)
          report(coroutine.wrap(pcall)(spin))
        end, event.endFrame)""")
    assert reports(host, 2) == ["false Maximum execution time", "true"]


@mesen
def test_mesen_arguments(probe):
    host = probe("""play(function()
        report(read(HEALTH), emu.read(HEALTH, memType.cpu), (pcall(emu.read, HEALTH)))
        report((pcall(emu.addEventCallback, print, event.nmi, "label")))
        report((pcall(emu.getMemorySize, memType.gameboyDebug)))
    end)""")
    assert reports(host, 3) == ["100 0 false", "false", "false"]


@mesen
def test_mesen_adding_a_callback_corrupts_its_dispatch(probe):
    host = probe("""
        local turns, others = 0, 0
        emu.addEventCallback(function()
          turns = turns + 1
          for _ = 1, turns == 1 and 5 or 0 do emu.addEventCallback(function() end, event.startFrame) end
          if turns == 2 or turns == 3 then report(others) end
        end, event.startFrame)
        emu.addEventCallback(function() others = others + 1 end, event.startFrame)""")
    assert reports(host, 2) == ["0", "1"]


@mesen
def test_mesen_removal_with_other_arguments_leaves_the_hook(probe):
    host = probe("""play(function()
        local id = emu.addMemoryCallback(function() report("called") end, hook.write, FRAMES)
        emu.removeMemoryCallback(id, hook.write, FRAMES + 1)
    end)""")
    wait_for(lambda: host.console().count("log: attempt to call a") > 2)
    assert host.console().count("log: Registered memory callback") == 1
    assert reports(host, 0) == []


@mesen
def test_mesen_memory_callbacks_and_the_code_log(probe):
    host = probe("""play(function()
        local seen
        emu.addMemoryCallback(function(address, value)
          seen = seen or {address, value, read(FRAMES)}
          return 77
        end, hook.write, 0xA8, 0xA8, emu.cpuType.gameboy, memType.gbWorkRam)
        wait(1)
        report(seen[1] == FRAMES, seen[2], seen[3], read(FRAMES))
        local log = emu.getCdlData(memType.gbPrgRom)
        report(log[MAIN_LOOP] & 3, log[MAIN_LOOP + 2] & 3, log[0x8000] & 3, log[0x10000])
    end)""")
    assert reports(host, 2) == ["true 10 9 77", "1 1 0 nil"]


@mesen
def test_mesen_input(probe):
    host = probe("""play(function()
        local set
        emu.addEventCallback(function() if set then set() end end, event.inputPolled)
        emu.setInput({a = true}, 0) wait(1) report(read(PAD))
        set = function() emu.setInput({b = true}, 1) end wait(1) report(read(PAD))
        set = function() emu.setInput({b = true}, 0, 1) end wait(1) report(read(PAD))
    end)""")
    assert reports(host, 3) == ["0", "2", "0"]


@mesen
def test_mesen_states_and_battery(probe):
    host = probe("""play(function()
        report((pcall(emu.createSavestate)))
        local done
        emu.addMemoryCallback(function()
          if done then return end
          done = true
          emu.write(0, 1, memType.gbCartRam)
          local state = emu.createSavestate()
          emu.write(0, 2, memType.gbCartRam)
          report(emu.loadSavestate(state), emu.read(0, memType.gbCartRam))
        end, hook.exec, MAIN_LOOP)
    end)""")
    assert reports(host, 2) == ["false", "true 1"]
    assert not list(host.folder.rglob("*.s[ar][vm]"))
    host.do("quit")
    assert host.battery_file().read_bytes()[0] == 1


@mesen
def test_mesen_pictures_are_late_or_dim(probe):
    host = probe("""play(function()
        local function pixels() return table.concat(emu.getScreenBuffer(), " ") end
        local png, buffer = emu.takeScreenshot(), pixels()
        emu.write(HEALTH, 5, memType.gameboyDebug)
        for _ = 1, 2 do wait(1) report(emu.takeScreenshot() ~= png, pixels() ~= buffer) end
        report(("%X"):format(math.max(table.unpack(emu.getScreenBuffer())) & 0xFFFFFF))
    end)""")
    assert reports(host, 3) == ["false true", "true true", "7F7F7F"]


@mesen
def test_mesen_pause_is_deaf(probe):
    host = probe("""
        emu.addEventCallback(function() report("break") end, event.codeBreak)
        emu.addEventCallback(function() report("frame") end, event.endFrame)""")
    reports(host, 1)
    host.do("pause")
    wait_for(lambda: "break" in reports(host, 0))
    time.sleep(0.3)
    seen = reports(host, 0)
    assert seen.index("break") == len(seen) - 1
    host.do("resume")
    assert reports(host, len(seen) + 1)[-1] == "frame"


@mesen
@pytest.mark.parametrize(
    ("action", "then"),
    [("reset", "finalized start reset"), ("swap", "finalized start"), ("reload", "ended finalized start")],
)
def test_mesen_restarts_scripts(probe, action, then):
    host = probe("""
        kept = setmetatable({}, {__gc = function() report("finalized") end})
        emu.addEventCallback(function() report("ended") end, event.scriptEnded)
        emu.addEventCallback(function() report("reset") end, event.reset)
        report("start")""")
    reports(host, 1)
    host.do(action)
    assert reports(host, 1 + len(then.split())) == ["start", *then.split()]


@bizhawk
def test_bizhawk_environment(probe):
    host = probe("""
        report(type(print), type(memory.read_u8), select("#", console.clear()), debug.getinfo(1, "S").source)
        userdata.set("text", "a\\0\\xFF")
        report(userdata.get("text") == "a\\0\\u{FFFD}")
        boot()
        report(memory.getmemorydomainlist()[0], read(HEALTH, "No Such Domain"), read(0x2000, "WRAM"))
        local function at_home() return io.open("probe.lua") ~= nil end
        local in_frame, in_hook
        event.onframeend(function() in_frame = at_home() end)
        event.on_bus_exec(function() in_hook = at_home() end, MAIN_LOOP)
        wait(2)
        report(at_home(), in_frame, in_hook)""")
    assert reports(host, 4) == ["userdata userdata 1 main", "true", "WRAM 100 0", "true true false"]


@bizhawk
def test_bizhawk_scheduling(probe):
    host = probe("""
        boot()
        local start = emu.framecount()
        for _ = 1, 20 do coroutine.yield() end
        report(emu.framecount() - start)
        client.pause()
        for _ = 1, 20 do coroutine.yield() end
        client.unpause()
        report(emu.framecount() - start)
        local finished = false
        local nested = coroutine.create(function() emu.frameadvance() finished = true end)
        report(select("#", coroutine.resume(nested)), finished, emu.framecount() - start)""")
    assert reports(host, 3) == ["10", "10", "0 false 11"]


@bizhawk
def test_bizhawk_exceptions_poison_later_calls(probe):
    host = probe("""
        local registry = debug.getregistry()
        local main, fail = registry[1], memorysavestate.loadcorestate
        report(coroutine.status(main), type(select(2, pcall(read, {})).Message), (pcall(read, 0)))
        report(pcall(fail, "junk"))
        local newest = -1
        for index in pairs(registry.luaNet_objects) do newest = math.max(newest, index) end
        local thrown = registry.luaNet_objects[newest]
        report(coroutine.status(main), (pcall(read, 0)))
        coroutine.close(main)
        report(coroutine.status(main), pcall(read, 0), thrown.InnerException.Message:lower():match("guid"))
        local done
        event.onframeend(function()
          if done then return end
          done = true
          local _, direct = pcall(fail, "junk")
          report(direct.InnerException.Message:lower():match("guid"), (pcall(read, 0)))
        end)
        wait(2)""")
    assert reports(host, 5) == [
        "dead string true",
        "false junk",
        "suspended false",
        "dead true guid",
        "guid true",
    ]


@bizhawk
def test_bizhawk_memory_callbacks(probe):
    host = probe("""
        boot()
        report(event.on_bus_write(function() end, 0, "name", "No Such Scope"))
        local hits = 0
        event.on_bus_write(function(address, value)
          hits = hits + 1
          if hits > 1 then return end
          local _, thrown = pcall(memorysavestate.savecorestate)
          report(address == FRAMES, value, read(FRAMES), thrown.InnerException.Message:match("not allowed"))
        end, FRAMES)
        wait(2)
        client.reboot_core()
        report(hits, emu.framecount())
        boot()
        report(hits)""")
    assert reports(host, 4) == ["00000000-0000-0000-0000-000000000000", "true 0 10 not allowed", "2 0", "2"]


@bizhawk
def test_bizhawk_input(probe):
    host = probe("""
        boot()
        local function pads()
          local seen = {}
          for frame = 1, 3 do wait(1) seen[frame] = read(PAD) end
          report(table.unpack(seen))
        end
        joypad.set({B = true}) joypad.set({A = true}) pads()
        joypad.set({A = true}, 1) pads()
        local done
        event.onframestart(function() done = done or joypad.set({B = true}) or true end) pads()
        report(next(joypad.get(1)), joypad.get().A)""")
    assert reports(host, 4) == ["1 0 0", "0 0 0", "2 2 0", "nil false"]


@bizhawk
def test_bizhawk_forgets_a_mnemonic_that_is_set_just_before_a_frame(probe):
    host = probe("""
        boot()
        joypad.setfrommnemonicstr("|.......A.|") wait(1) report(read(PAD))
        coroutine.yield() joypad.setfrommnemonicstr("|.......A.|") wait(1) report(read(PAD))""")
    assert reports(host, 2) == ["1", "0"]


@bizhawk
def test_bizhawk_restarts_scripts(probe):
    host = probe("""
        event.onexit(function() report("exit") end)
        report(emu.getsystemid(), global, userdata.get("kept"))
        global = true
        userdata.set("kept", 1)
        while true do coroutine.yield() end""")
    reports(host, 1)
    host.do("reload")
    reports(host, 3)
    host.do("close")
    assert reports(host, 5) == ["GB nil nil", "exit", "GB nil 1", "exit", "NULL nil 1"]


@pytest.mark.parametrize("name", ["bizhawk-standin"])  # The real console is only a text box.
def test_bizhawk_drops_a_flood(probe):
    host = probe("for n = 1, 150 do print('line', n) end coroutine.yield() print('later') report()")
    reports(host, 1)
    assert host.console().splitlines()[-2:] == ["line\t100", "later"]
