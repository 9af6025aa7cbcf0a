-- emulua's bridge for BizHawk 2.9.1 to 2.11. Open it in Tools > Lua Console.

-- A script cannot see its own path, but it starts in its own folder.
local boot = loadfile("emulua/boot.lua")
if not boot then return console.log("emulua: open the bizhawk.lua that `emulua setup` names") end
local import = boot("")

local driver = import("adapter.driver")
local events = import("adapter.events")
local host = import("base.host")
local text = import("base.text")
local bridge = import("core.bridge")
local safety = import("emulators.bizhawk.safety")
local presence = import("link.presence")
local tracked = import("runtime.callbacks")
local tasks = import("runtime.tasks")
local timeline = import("runtime.timeline")
local environment = import("sandbox.environment")
local sandbox = import("sandbox.policy")

local registry = debug.getregistry()

---@type Adapter
local adapter = {
  kind = "bizhawk",
  name = "BizHawk",
  version = client.getversion(),
  frame_event = "onframeend",
  stands_still = true,
  log_seconds = 1,
  states_need = "frame",
  hooks_match_start = true,
  sockets = import("link.luasocket") or nil,
  quit = function() client.exit() end,
  hints = {
    { "change its ROM", "Mesen and mGBA do, and so may another core (Config > Preferred Cores)" },
    { "field 'u?n?pause'", "pausing is client.pause() and client.unpause(); mcp.hold() is exact" },
    { "not allowed during", "BizHawk cannot do that between two instructions: mcp.wait(1) ends the frame first" },
  },
}

-- Errors ----------------------------------------------------------------------------------------------

---@param exception any
---@return string
local function message_of(exception)
  return (exception.InnerException or exception).Message
end

---@return any
local function newest_object()
  local newest = -1
  for index in pairs(registry.luaNet_objects) do newest = math.max(newest, index) end
  return registry.luaNet_objects[newest]
end

-- Before 2.11, a .NET exception thrown in a coroutine is left on the main thread's stack, where it fails
-- every later call, and the caller gets junk. It is still the newest .NET object that Lua has seen.
---@param ok boolean
---@return boolean ok
---@return any ...
local function explain(ok, ...)
  if ok then return true, ... end
  local raised, main = ..., registry[1]
  if coroutine.status(main) == "suspended" then
    raised = select(2, pcall(newest_object))
    coroutine.close(main)
  elseif type(raised) ~= "userdata" then
    return false, raised
  end
  local known, message = pcall(message_of, raised)
  return false, "BizHawk refused the call: " .. (known and type(message) == "string" and message or "a .NET exception")
end

function adapter.invoke(fn, ...)
  return explain(pcall(fn, ...))
end

-- The console -----------------------------------------------------------------------------------------
-- Each write rebuilds the whole text box, at a cost that grows with its content, so old lines are cleared.

local MOST_LINES, KEPT_LINES = 200, 40
local shown = {}

function adapter.log(lines)
  table.move(lines, 1, #lines, #shown + 1, shown)
  if #shown > MOST_LINES then
    console.clear()
    shown = table.move(shown, #shown - KEPT_LINES + 1, #shown, 1, {})
    lines = shown
  end
  console.log(table.concat(lines, "\n"))
end

-- The machine -----------------------------------------------------------------------------------------

local SYSTEMS = { GBC = "GB", SGB = "GB" }
-- Patterns for the domains that cores write to a save file, in lower case and without spaces or underscores.
local BATTERY = "^sram saveram battery flash bram$ backup cartram eeprom memcard memorycard mempak ^gbasram"
local BETTER_CORES = { NES = "NesHawk", SNES = "BSNES", GB = "Gambatte", GBA = "mGBA" }
-- The cores whose bus takes a script's writes to hardware registers.
local WRITES_IO = { NES = "work", Gameboy = "work", Sameboy = "work" }
local NO_HOOK = "00000000-0000-0000-0000-000000000000"

local system, reboots, has_rom_scope, bus_name = "", 0, false, "System Bus"
---Cores with two CPUs put the name of one before each register's, and before its bus's.
local cpu_prefix = ""
---The instruction that the hook in progress is for; the PC register may already be past it.
---@type integer?
local hooked_pc

---@param what string
---@return string
local function core_cannot(what)
  return ("this BizHawk core has no %s; %s has (Config > Preferred Cores, then reload the game)")
    :format(what, BETTER_CORES[system] or "another core, or Mesen,")
end

---What only the window's own objects know: the core's name, the ROM's path, and if there is a battery.
---@return {core?: string, path?: string, battery?: boolean}
local function ask_window()
  local facts = {}
  adapter.invoke(function()
    luanet.load_assembly("System.Windows.Forms")
    local window = luanet.import_type("System.Windows.Forms.Application").OpenForms:get_Item("MainForm")
    facts.path, facts.core = window.CurrentlyOpenRom, tostring(window.Emulator):match("([%w_]+):")
    if facts.core == "QuickNES" then facts.battery = window.Emulator.SaveRamModified end
  end)
  return facts
end

function adapter.game_id()
  return emu.getsystemid() ~= "NULL" and gameinfo.getromhash() .. reboots or nil
end

function adapter.game()
  system = SYSTEMS[emu.getsystemid()] or emu.getsystemid()
  local memories, facts, names = {}, ask_window(), memory.getmemorydomainlist()
  bus_name = nil
  for index = names[0] and 0 or 1, #names do
    local name, battery = names[index], false
    local bare, size = name:lower():gsub("[ _]", ""), memory.getmemorydomainsize(name)
    for pattern in BATTERY:gmatch("%S+") do battery = battery or bare:find(pattern) ~= nil end
    -- A size is cut to 32 bits, so a bus of 4 GiB reports none.
    memories[name] = { handle = name, size = size > 0 and size or 1 << 32, battery = battery,
      is_rom = name:find("ROM$") ~= nil and not battery or name == "MD CART" }
    if name == "System Bus" or not bus_name and bare:find("bus$") and not bare:find("^ppu") then bus_name = name end
  end
  local bus = memories[bus_name]
  memories[bus_name or ""], memories["Waterbox PageData"] = nil, nil
  cpu_prefix = bus and bus_name ~= "System Bus" and bus_name:lower():match("^%S+ ") or ""
  if bus then
    -- A write to ROM through the bus becomes a cheat on NesHawk, and on mGBA goes to a copy that no domain shows.
    bus.hides_patches, bus.io_writes = system == "GBA" or facts.core == "NES", WRITES_IO[facts.core]
    bus.partial = facts.core == "LibsnesCore"
  end
  local scopes = {}
  for _, scope in pairs(event.availableScopes()) do scopes[scope] = true end
  local has_hooks = next(scopes) ~= nil
  has_rom_scope = system == "GB" and scopes.ROM
  -- quickerNES has one name for work RAM with a battery and without.
  if system == "NES" and not has_hooks and memories.WRAM then memories.WRAM.battery = facts.battery ~= false end
  local no_hooks = not has_hooks and core_cannot("memory callbacks") or nil
  return { system = system, rom = gameinfo.getromname(), rom_hash = gameinfo.getromhash(), rom_path = facts.path,
    core = facts.core, bus = bus, memories = memories,
    lacks = {
      registers = not next(emu.getregisters()) and core_cannot("registers for scripts") or nil,
      watch = no_hooks,
      step = no_hooks or system == "GBA" and "BizHawk's GBA core cannot report every instruction; mGBA itself"
        .. " and Mesen can" or nil,
    } }
end

local BANK_REGISTERS = { rom = "ROMX BANK", sram = "SRAM BANK" }

function adapter.bank(region)
  return system == "GB" and emu.getregisters()[BANK_REGISTERS[region]] or nil
end

function adapter.read(domain, offset, length)
  if length == 1 then return string.char(memory.read_u8(offset, domain)) end
  if memory.read_bytes_as_binary_string then return memory.read_bytes_as_binary_string(offset, length, domain) end
  local bytes, parts = memory.read_bytes_as_array(offset, length, domain), {}
  for at = 1, length, 4096 do parts[#parts + 1] = string.char(table.unpack(bytes, at, math.min(at + 4095, length))) end
  return table.concat(parts)
end

function adapter.write(domain, offset, data)
  for at = 1, #data, 4096 do memory.write_bytes_as_array(offset + at - 1, { data:byte(at, at + 4095) }, domain) end
end

-- A GBA clock's port lies over zeros in the ROM, and this says that the game has opened it.
function adapter.wall_clock()
  return system == "GBA" and adapter.read(bus_name, 0x080000C7, 3) == "\0\1\0"
end

local REGISTER_NAMES = { s = "sp", r13 = "sp", r14 = "lr" }
local FLAG_BITS = { c = 0, z = 1, i = 2, d = 3, b = 4, t = 5, v = 6, n = 7 }

---@param ahead integer how many instructions R15 is ahead: 1 between two, and 2 during one
---@return integer
local function arm_pc(ahead)
  local thumb = emu.getregister("CPSR") & 0x20 ~= 0
  return emu.getregister("R15") - (thumb and 2 or 4) * ahead & 0xFFFFFFFF
end

---@param name string the core's
---@return string name ours; it has a space if it is not one of the main CPU's registers
local function register_name(name)
  name = name:lower()
  if name:sub(1, #cpu_prefix) == cpu_prefix then name = name:sub(#cpu_prefix + 1) end
  return REGISTER_NAMES[name] or name
end

function adapter.registers()
  local registers, flags = {}, nil
  for name, value in pairs(emu.getregisters()) do
    name = register_name(name)
    local bit = FLAG_BITS[name:match("^flag (.)$")]
    if bit then flags = (flags or 0) | (value ~= 0 and 1 << bit or 0) end
    if not name:find(" ") then registers[name] = value & 0xFFFFFFFF end
  end
  if system == "NES" then registers.p = registers.p or flags end
  if system == "SNES" then registers.db, registers.b, registers.h, registers.v = registers.b, nil, nil, nil end
  if system == "GBA" then registers.pc, registers.r15 = arm_pc(1), nil end
  registers.pc = hooked_pc or registers.pc
  return registers
end

-- Some cores throw at this, and the registers are read back in any case.
function adapter.set_register(wanted, value)
  for name in pairs(wanted ~= "pc" and emu.getregisters() or {}) do
    local signed = value > 0x7FFFFFFF and value - (1 << 32) or value
    if register_name(name) == wanted then adapter.invoke(emu.setregister, name, signed) end
  end
end

---A button that is on the console itself, as a handheld's all are, has no player, and counts as the first port's.
---@param port integer
---@return table<string, string> the core's name for each of ours
local function buttons_of(port)
  local names = {}
  for full, state in pairs(joypad.get()) do
    local player, name = full:match("^P(%d+) (.*)")
    local is_switch = full ~= "Power" and (full ~= "Reset" or host.game().console.reset_switch)
    if type(state) == "boolean" and (player and tonumber(player) == port or not player and port == 1 and is_switch) then
      names[name or full] = full
    end
  end
  return names
end

function adapter.buttons(port)
  if movie.isloaded() and movie.mode() == "PLAY" then
    error("a movie is playing, and BizHawk takes its buttons instead; the person must stop it", 0)
  end
  return text.sorted_keys(buttons_of(port))
end

---@type table<integer, table<string, true>>
local pressed = {}

-- Each `joypad.set` replaces the last.
function adapter.set_buttons(port, down)
  local all = {}
  pressed[port] = next(down) and {} or nil
  for name, full in pairs(pressed[port] and buttons_of(port) or {}) do pressed[port][full] = down[name] end
  for _, buttons in pairs(pressed) do
    for full in pairs(buttons) do all[full] = true end
  end
  joypad.set(all)
end

function adapter.screenshot()
  return presence.through_file(client.screenshot)
end

function adapter.save_state()
  if tastudio.engaged() then safety.before_load() end
  return presence.through_file(function(path) savestate.save(path, true) end)
end

function adapter.load_state(data)
  safety.before_load()
  return presence.through_file(function(path) return safety.load(tasks.on_host, savestate.load, path, true) end, data)
end

-- Memory hooks ----------------------------------------------------------------------------------------

---Each registers one native hook and gives its id. A reboot silently drops them, so they are kept.
---@type table<fun(): string, string>
local hooks = {}

---@param register fun(): string
---@return function undo
local function install(register)
  hooks[register] = register()
  if hooks[register] == NO_HOOK then
    hooks[register] = nil
    error(core_cannot("such memory callback, or no such scope"), 0)
  end
  return function()
    local id = hooks[register]
    hooks[register] = nil
    if id then adapter.invoke(event.unregisterbyid, id) end
  end
end

---@param change function reboots the core, or loads another game
---@return any
local function rebooting(change, ...)
  for _, id in pairs(hooks) do event.unregisterbyid(id) end
  local result = change(...)
  reboots = reboots + 1
  for register in pairs(emu.getsystemid() ~= "NULL" and hooks or {}) do hooks[register] = register() end
  return result
end

function adapter.reset()
  safety.before_reboot()
  rebooting(client.reboot_core)
end

---Gambatte calls a hook that has no address twice: with the bus address, and then with an offset into the
---memory behind it. Both come in the same cycle.
---@param hook fun(address: integer)
---@return fun(address: integer)
local function once_an_instruction(hook)
  local seen = hooked_pc and emu.totalexecutedcycles()
  return function(address)
    local now = emu.totalexecutedcycles()
    if now == seen then return end
    seen = now
    hook(address)
  end
end

function adapter.watch(kind, target, fn)
  local arm, mask, wanted = system == "GBA", host.game().console.address_mask or -1, {}
  local watcher = events.guarded(fn)
  local function on_access(used, value)
    hooked_pc = kind == "exec" and (arm and arm_pc(1) or used & mask) or nil
    -- Cores that do not tell the value say 0.
    local halt = (kind ~= "exec" or not target or wanted[hooked_pc])
      and watcher(hooked_pc or used & 0xFFFFFFFF, arm and arm_pc(2) or nil, nil, value ~= 0 and value or nil)
    if halt and kind == "exec" then bridge.halt() end
    hooked_pc = nil
  end
  if not target then
    local hook = has_rom_scope and once_an_instruction(on_access) or on_access
    return install(function() return event.on_bus_exec_any(hook) end)
  end
  if mask ~= -1 and kind ~= "exec" then
    -- The core compares bits of the address that the CPU ignores.
    return install(function()
      return event["on_bus_" .. kind](function(used, value)
        if (used - target.addresses[1]) % target.period < target.length then on_access(used, value) end
      end)
    end)
  end
  local hooked = {}
  for _, address in ipairs(target.addresses) do
    wanted[address] = true
    -- The GBA core's exec hook comes after an instruction, so it goes on the one before, in either width.
    local first, last, stride = 0, kind == "exec" and 0 or target.length - 1, 1
    if arm and kind == "exec" then first, last, stride = -4, -2, 2 end
    for at = first, last, stride do hooked[#hooked + 1] = address + at end
  end
  local undo = {}
  for index, at in ipairs(hooked) do
    undo[index] = install(function() return event["on_bus_" .. kind](on_access, at) end)
  end
  return function()
    for _, one in ipairs(undo) do one() end
  end, arm
end

-- The API as snippets see it --------------------------------------------------------------------------

local LIBRARIES = [[bit bizstring client comm console emu event forms gameinfo genesis gui input joypad mainmemory
  memory memorysavestate movie nds nes savestate snes SQL tastudio userdata]]

---@param value any
---@return any
local function screened(value)
  if type(value) == "userdata" and not sandbox.lifted() then return tostring(value) end
  return value
end

---A function passed to the API is a callback: it is tracked, and runs under the limits.
---@param name string
---@param fn any
---@return function
local function wrap(name, fn)
  return function(...)
    local arguments = table.pack(...)
    for at = 1, arguments.n do
      local argument = arguments[at]
      if type(argument) == "function" then
        local callback = tracked.add(name, argument)
        arguments[at] = function(...) return tracked.fire(callback, ...) end
      elseif type(argument) == "table" and getmetatable(argument) ~= nil then
        arguments[at] = {} -- .NET would run its metamethods outside the limits.
        for key, value in next, argument do arguments[at][key] = value end
      end
    end
    return screened(tasks.on_host(fn, table.unpack(arguments, 1, arguments.n)))
  end
end

---@param callback Callback
---@return string
local function guid_of(callback)
  return ("00000000-0000-4000-8000-%012d"):format(callback.id)
end

local listen, listeners = events.listener(function(name, handler) return event[name](handler, "emulua") end)

local MEMORY_EVENTS = { on_bus_read = "onmemoryread", on_bus_write = "onmemorywrite", on_bus_exec = "onmemoryexecute",
  on_bus_exec_any = "onmemoryexecuteany" }

---@param api table the snippets' `event`
local function track_events(api)
  for name in ("onframestart onframeend oninputpoll onloadstate onsavestate onexit onconsoleclose"):gmatch("%S+") do
    api[name] = function(fn, label)
      tasks.on_host(listen, name)
      return guid_of(tracked.add(name, fn, label))
    end
  end
  for name, alias in pairs(MEMORY_EVENTS) do
    api[name] = function(fn, ...)
      local address, label, scope = ...
      if name == "on_bus_exec_any" then address, label, scope = nil, ... end
      if type(address) == "string" then address, label, scope = nil, address, label end
      return guid_of(tracked.add(name, fn, label, { attach = function(callback)
        local function fire(...) return tracked.fire(callback, ...) end
        return tasks.on_host(install, function()
          if name == "on_bus_exec_any" then return event[name](fire, "emulua", scope) end
          return event[name](fire, address, "emulua", scope)
        end)
      end }))
    end
    api[alias] = api[name]
  end
  function api.unregisterbyid(id)
    return tracked.remove(math.tointeger(tonumber(tostring(id):match("%-8000%-(%d+)$"))))
  end
  function api.unregisterbyname(label)
    for _, callback in ipairs(tracked.list()) do
      if callback.label == label then return tracked.remove(callback.id) end
    end
    return false
  end
end

function adapter.expose(globals)
  for library in LIBRARIES:gmatch("%S+") do
    globals[library] = _G[library] and {}
    for name, fn in pairs(_G[library] or {}) do globals[library][name] = wrap(library .. "." .. name, fn) end
  end
  for _, name in ipairs({ "reboot_core", "openrom", "closerom" }) do
    globals.client[name] = function(...) return tasks.on_host(rebooting, client[name], ...) end
  end
  safety.install(globals)
  globals.luanet = sandbox.guard_library("luanet", luanet)
  track_events(globals.event)
  -- The real ones would suspend the bridge instead of the snippet, and on Mono lead to crashes.
  function globals.emu.frameadvance() timeline.wait(1) end
  function globals.emu.yield() timeline.wait_turn() end
  function globals.client.sleep(ms)
    for _ = 1, math.ceil((tonumber(ms) or 0) / 10) do
      tasks.on_host(client.sleep, 10)
      tasks.check_soon()
    end
  end
  globals.client.exactsleep = globals.client.sleep
  for _, name in ipairs({ "log", "writeline", "write" }) do globals.console[name] = environment.log end
end

-- The loop --------------------------------------------------------------------------------------------
-- The script's body is resumed twice a frame, and about 50 times a second while paused. A hold is a
-- pause, so that the window stays alive; the bridge blocks it for only so long.

if not bridge.start(adapter) then return end
listen("onframeend", bridge.frame)
listen("onloadstate", function(...)
  if not tasks.current then bridge.touched() end
  tracked.dispatch("onloadstate", ...)
end)
for _, name in ipairs({ "onexit", "onconsoleclose" }) do
  listen(name, function()
    tracked.dispatch(name)
    bridge.stop()
  end)
end

local run, hand_back = driver.new({
  is_paused = function() return client.ispaused() end,
  set_paused = function(paused) (paused and client.pause or client.unpause)() end,
  give_turn = coroutine.yield,
  patience = 0.04,
})

function adapter.stopped()
  hand_back()
  for _, id in pairs(listeners) do event.unregisterbyid(id) end
end

run()
