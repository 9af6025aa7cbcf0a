-- The API and the script scheduler of the BizHawk stand-in, in the one Lua state that all scripts share.
-- tests/test_standins.py holds its faults against a real EmuHawk.

local window = ...
-- Scripts may replace any global.
local _G, assert, ipairs, load, tonumber = _G, assert, ipairs, load, tonumber
local coroutine, debug, utf8 = coroutine, debug, utf8
local io, math, string = { open = io.open }, { floor = math.floor }, { char = string.char }
local table = { concat = table.concat, move = table.move, pack = table.pack, unpack = table.unpack }
local error, pairs, pcall, select, tostring, type = error, pairs, pcall, select, tostring, type
local running, resume, status = coroutine.running, coroutine.resume, coroutine.status
local close, yield, pack, unpack = coroutine.close, coroutine.yield, table.pack, table.unpack
local registry = debug.getregistry()
local main = registry[1]

local MOST_MESSAGES, NO_HOOK = 100, "00000000-0000-0000-0000-000000000000"
local BUTTONS = { "A", "B", "Select", "Start", "Right", "Left", "Up", "Down", "Power" }
local DOMAINS = { "WRAM", "ROM", "VRAM", "OAM", "HRAM", "System Bus", "CartRAM" }
local REGIONS = { WRAM = "wram", ROM = "rom", VRAM = "vram", OAM = "oam", HRAM = "hram", ["System Bus"] = "bus",
  CartRAM = "sram" }
local SCOPES = { [0] = "System Bus", "ROM", "VRAM", "SRAM", "WRAM", "OAM", "HRAM" }

if window.cpath then package.cpath = package.cpath .. ";" .. window.cpath end

local messages = 0

---@param line string
local function write(line)
  messages = messages + 1
  if messages <= MOST_MESSAGES then window.say(line) end
end

-- .NET ------------------------------------------------------------------------------------------------

---Plain Lua makes userdata only for files.
---@param meta table
---@return userdata
local function object(meta)
  local file = assert(io.open(window.nothing))
  file:close()
  return debug.setmetatable(file, meta)
end

registry.luaNet_objects = {}

---@param message string
---@param inner? userdata
---@return userdata
local function exception(message, inner)
  local objects = registry.luaNet_objects
  local name = ("NLua.Exceptions.LuaScriptException: %s: %d"):format(message, #objects)
  objects[#objects + 1] = object({ __index = { Message = message, InnerException = inner },
    __tostring = function() return name end })
  return objects[#objects]
end

---Whether an exception lies on the main thread's stack, and whether a callback is running there.
local stranded, in_callback = false, false
---Raised inside the API for an argument of the wrong type, which never gets as far as .NET.
local BAD_ARGUMENT = {}

---@param values table packed
---@return any ...
local function through_utf8(values)
  for index = 1, values.n do
    local value = values[index]
    if type(value) == "string" and not utf8.len(value) then values[index] = window.as_text(value) end
  end
  return unpack(values, 1, values.n)
end

---@param name string
---@param fn function what it raises counts as a .NET exception
---@return userdata
local function method(name, fn)
  return object({ __call = function(_, ...)
    local ok, result = pcall(fn, through_utf8(pack(...)))
    if result == BAD_ARGUMENT then error(exception("Invalid arguments to method call: " .. name)) end
    if not ok then
      local thrown = exception("A .NET exception occurred", exception(tostring(result)))
      if running() == main then error(thrown) end
      stranded = true
    end
    if stranded then error(select("#", ...) > 0 and select(-1, ...) or nil, 0) end
    return result
  end })
end

---@param name string
---@param functions table<string, function>
---@param idle? string the names of more, which do nothing
local function library(name, functions, idle)
  for key in (idle or ""):gmatch("%S+") do functions[key] = function() end end
  _G[name] = {}
  for key, fn in pairs(functions) do _G[name][key] = method(key, fn) end
end

---@param value any
---@return integer
local function integer(value)
  return math.floor(tonumber(value) or error(BAD_ARGUMENT))
end

-- Lua cannot put a value on the main thread's stack, so these two say what they would find there.
rawset(coroutine, "status", function(thread)
  if thread ~= main or in_callback then return status(thread) end
  return stranded and "suspended" or "dead"
end)
rawset(coroutine, "close", function(thread)
  if thread ~= main or in_callback then return close(thread) end
  stranded = false
  return true
end)

-- Scripts and events ----------------------------------------------------------------------------------

---@alias Script {thread: thread, wants_frame?: boolean}
---@alias Listener {id: string, event: string|integer, fn?: function, name?: string, address?: integer, owner?: Script}
---@type Script[], Listener[], Script?
local scripts, listeners, current = {}, {}, nil
local in_scripts_folder, in_core, last_id = false, false, 0

---@return string
local function new_guid()
  last_id = last_id + 1
  return ("%08x-0000-4000-a000-000000000000"):format(last_id)
end

---@param scripts_folder boolean
---@return boolean before
local function enter(scripts_folder)
  local before = in_scripts_folder
  in_scripts_folder = scripts_folder
  if scripts_folder ~= before then window.enter(scripts_folder) end
  return before
end

---Memory and input callbacks come from inside the core, and keep the emulator's folder.
---@param event string|integer
---@param wanted? fun(listener: Listener): boolean
local function fire(event, wanted, ...)
  local script, callback, core, poisoned = current, in_callback, in_core, stranded
  current, in_callback, in_core = nil, true, type(event) == "number" or event == "oninputpoll"
  local folder, list = enter(not in_core), listeners
  for index = 1, #list do
    local listener = list[index]
    if listener.event == event and (not wanted or wanted(listener)) then
      local ok, problem = pcall(listener.fn, ...)
      stranded = poisoned
      if not ok then write(("a callback for %s failed: %s"):format(event, problem)) end
    end
  end
  enter(folder)
  current, in_callback, in_core = script, callback, core
end

---@param listener Listener
local function watch(listener)
  local address = listener.address
  if type(listener.event) == "number" and (address or 0) & 0xFFFF == (address or 0) then
    window.watch(listener.event, address or 0, address or 0xFFFF, true)
  end
end

---The list is replaced, so that a dispatch in progress is undisturbed.
---@param wanted fun(listener: Listener): boolean
---@param most? integer
---@return boolean
local function unregister(wanted, most)
  local kept, removed = {}, 0
  for kind = 0, 3 do window.watch(kind, 0, 0xFFFF, false) end
  for _, listener in ipairs(listeners) do
    if removed ~= most and wanted(listener) then
      removed = removed + 1
    else
      kept[#kept + 1] = listener
      watch(listener)
    end
  end
  listeners = kept
  return removed > 0
end
unregister(error) -- The last Lua state may have left hooks in the core.

---@return string id
local function register(event, fn, name, address)
  if fn ~= nil and type(fn) ~= "function" then error(BAD_ARGUMENT) end
  local listener = { id = new_guid(), event = event, fn = fn, name = name, address = address, owner = current }
  listeners[#listeners + 1] = listener
  watch(listener)
  return listener.id
end

local events = {}
for name in ("onframestart onframeend oninputpoll onloadstate onsavestate onexit onconsoleclose"):gmatch("%S+") do
  events[name] = function(fn, label) return register(name, fn, label) end
end
-- The numbers are the machine's kinds of hook; 3 comes after the write.
for name, kind in pairs({ on_bus_read = 0, onmemoryread = 0, on_bus_write = 3, onmemorywrite = 3, on_bus_exec = 2,
  onmemoryexecute = 2 }) do
  events[name] = function(fn, address, label, scope)
    for _, known in pairs(window.game and SCOPES or {}) do
      if known == (scope or SCOPES[0]) then
        -- Only the bus's scope ever fires here.
        return register(known == SCOPES[0] and kind or known, fn, label, address and integer(address))
      end
    end
    write(("%s is not an available scope for this core"):format(scope))
    return NO_HOOK
  end
end
function events.on_bus_exec_any(fn, ...) return events.on_bus_exec(fn, nil, ...) end
events.onmemoryexecuteany = events.on_bus_exec_any
function events.availableScopes() return window.game and table.move(SCOPES, 0, #SCOPES, 0, {}) or {} end
function events.unregisterbyid(id) return unregister(function(listener) return listener.id == id end, 1) end
function events.unregisterbyname(name) return unregister(function(listener) return listener.name == name end, 1) end
library("event", events)

-- `emu.frameadvance` and `emu.yield` suspend the script, whichever coroutine calls them. One in between
-- is abandoned, and its `coroutine.resume` later returns nothing.
local SUSPEND = {}

local function pass_up(...)
  if select(2, ...) ~= SUSPEND then return ... end
  yield(SUSPEND)
end
rawset(coroutine, "resume", function(...) return pass_up(resume(...)) end)

---@param wants_frame boolean
---@return userdata
local function suspender(wants_frame)
  return object({ __call = function()
    if not current then error(exception("attempt to yield from outside a coroutine")) end
    current.wants_frame = wants_frame
    yield(SUSPEND)
  end })
end

-- The machine -----------------------------------------------------------------------------------------

---@return any
local function game()
  return window.game or error("the NULL core does not implement that", 0)
end

---@param name string
local function refuse_in_core(name)
  if in_core then error(name .. "() is not allowed during input/memory callbacks", 0) end
end

local current_domain = "System Bus"

---@param domain? string
---@return string
local function region_of(domain)
  if domain and not REGIONS[domain] then write(("no domain %s; using the current one"):format(domain)) end
  return REGIONS[domain] or REGIONS[current_domain]
end

local memory = {}
for name, layout in pairs({ u8 = "B", s8 = "b", u16_le = "<I2", u16_be = ">I2", s16_le = "<i2", s16_be = ">i2",
  u32_le = "<I4", u32_be = ">I4", s32_le = "<i4", s32_be = ">i4" }) do
  local size = layout:packsize()
  memory["read_" .. name] = function(address, domain)
    return (layout:unpack(string.char(unpack(memory.read_bytes_as_array(address, size, domain)))))
  end
  memory["write_" .. name] = function(address, value, domain)
    memory.write_bytes_as_array(address, { layout:upper():pack(integer(value) % (1 << size * 8)):byte(1, -1) }, domain)
  end
end
memory.readbyte, memory.writebyte = memory.read_u8, memory.write_u8

function memory.read_bytes_as_array(address, length, domain)
  local at, peek, region, bytes = integer(address), game().peek, region_of(domain), {}
  for index = 1, integer(length) do bytes[index] = peek(region, at + index - 1) end
  return bytes
end

function memory.write_bytes_as_array(address, bytes, domain)
  local at, poke, region = integer(address), game().poke, region_of(domain)
  for index, byte in ipairs(bytes) do poke(region, at + index - 1, integer(byte)) end
end

function memory.getmemorydomainlist() return game() and table.move(DOMAINS, 1, #DOMAINS, 0, {}) end
function memory.getmemorydomainsize(domain) return game().size(region_of(domain)) end
function memory.getcurrentmemorydomain() return current_domain end
function memory.usememorydomain(domain)
  current_domain = REGIONS[domain] and domain or current_domain
  return current_domain == domain
end
library("memory", memory)

---@return table<string, integer>
local function registers()
  local values = {}
  for name in (window.game and "a f b c d e h l sp pc" or ""):gmatch("%S+") do
    values[name:upper()] = game().register(name)
  end
  return values
end

library("emu", {
  totalexecutedcycles = function() return window.game and game().cycles() or 0 end,
  getdisplaytype = function() return "NTSC" end,
  getsystemid = function() return window.game and "GB" or "NULL" end,
  framecount = function() return window.game and game().frames or 0 end,
  getregisters = registers,
  setregister = function(name, value) game().set_register(name:lower(), integer(value)) end,
  getregister = function(name) return registers()[name] or 0 end,
})
_G.emu.frameadvance, _G.emu.yield = suspender(true), suspender(false)

library("gameinfo", {
  getromname = function() return window.game and game().path:match("([^/\\]*)%.[^./]*$") or "Null" end,
  getromhash = function() return window.game and game().hash or "" end,
})

---What scripts have set since the last frame began, and the pad as it was last read from that.
local wished, pad = {}, {}

local function latch()
  pad = {}
  for name, down in pairs(wished) do pad[name] = down end
end

local function get_pad(player)
  local buttons = {}
  for _, name in ipairs(window.game and not player and BUTTONS or {}) do buttons[name] = pad[name] == true end
  return buttons
end

library("joypad", {
  -- The Game Boy's buttons are bare, so a player's number matches none.
  set = function(buttons, player)
    if type(buttons) ~= "table" then error(BAD_ARGUMENT) end
    if player then return end
    wished = {}
    for _, name in ipairs(BUTTONS) do wished[name] = buttons[name] == true end
    latch()
  end,
  setfrommnemonicstr = function(line)
    for at, name in ipairs({ "Up", "Down", "Left", "Right", "Start", "Select", "B", "A", "Power" }) do
      wished[name] = line:sub(at + 1, at + 1) ~= "."
    end
  end,
  get = get_pad,
  getimmediate = get_pad,
  getwithmovie = get_pad,
})

---A load that throws leaves this set, and no script runs while it is.
local suppressed = false
local open_movie = window.movie and { read_only = true, length = window.movie }

---@param path? string nil for a slot, of which the stand-in has none
---@return boolean
local function load_state(path)
  refuse_in_core("savestate.load")
  suppressed = true
  local state = window.read_file(path or error("slot out of range", 0))
  local loaded = state ~= nil and (game().load(state) or error("the state is damaged", 0))
  suppressed = false
  if not loaded then return false end
  if open_movie and not open_movie.read_only then open_movie.length = game().frames end
  fire("onloadstate", nil, path)
  return true
end

library("movie", {
  isloaded = function() return open_movie ~= nil end,
  mode = function() return not open_movie and "INACTIVE" or open_movie.read_only and "PLAY" or "RECORD" end,
  getreadonly = function() return not open_movie or open_movie.read_only end,
  setreadonly = function(on) (open_movie or {}).read_only = on end,
  length = function() return open_movie and open_movie.length or 0 end,
  stop = function() open_movie = nil end,
})

library("savestate", {
  save = function(path)
    refuse_in_core("savestate.save")
    window.write_file(path, game().save())
  end,
  load = function(path) return load_state(path) end,
  loadslot = function() return load_state() end,
  saveslot = function() error("the stand-in has no such slot", 0) end,
})

local core_states = {}

library("memorysavestate", {
  savecorestate = function()
    refuse_in_core("memorysavestate.savecorestate")
    local id = new_guid()
    core_states[id] = game().save()
    return id
  end,
  loadcorestate = function(id)
    refuse_in_core("memorysavestate.loadcorestate")
    if not id:find("^" .. NO_HOOK:gsub(".", { ["0"] = "%x", ["-"] = "%-" }) .. "$") then error("not a Guid", 0) end
    if core_states[id] then game().load(core_states[id]) else write("no such state") end
  end,
  removestate = function(id) core_states[id] = nil end,
})

-- The window ------------------------------------------------------------------------------------------

---The script lives on, but its memory callbacks stay with the old core.
---@param name string
---@param path? string
local function change_game(name, path)
  refuse_in_core(name)
  window.open(path)
  for _, listener in ipairs(listeners) do
    if type(listener.event) == "number" then listener.event = "lost" end
  end
end

library("client", {
  getversion = function() return "2.10.1" end,
  ispaused = function() return window.paused end,
  pause = function() window.paused = true end,
  unpause = function() window.paused = false end,
  exit = function() window.exit_wanted = true end,
  sleep = function(ms) window.sleep(integer(ms) / 1000) end,
  screenshot = function(path) window.screenshot(path) end,
  saveram = function() game().flush() end,
  reboot_core = function() change_game("client.reboot_core", window.game and game().path) end,
  closerom = function() change_game("client.closerom") end,
  openrom = function(path) return refuse_in_core("client.openrom") or pcall(change_game, "client.openrom", path) end,
}, "addcheat getconfig opentasstudio speedmode")

local function log(...)
  local parts = pack(...)
  for index = 1, parts.n do
    local part = parts[index]
    parts[index] = part == true and "True" or part == false and "False" or tostring(part)
  end
  write(parts.n == 1 and ... == nil and "(no return)" or table.concat(parts, "\t"))
end

library("console", { log = log, writeline = log, write = log }, "clear")
_G.print = _G.console.log
library("userdata", {
  set = function(key, value) window.user_data[key] = value end,
  get = function(key) return window.remembered(key) end,
})
library("tastudio", { engaged = function() return false end }, "submitinputchange")
library("gui", {}, "addmessage clearGraphics drawBox drawImage drawLine drawPixel drawRectangle drawText text")
local properties = {}
library("forms", {
  newform = function() return 1 end,
  checkbox = function() return 2 end,
  setproperty = function(_, name, value) properties[name] = value end,
  ischecked = function() return properties.Checked == true end,
}, "destroy destroyall")
library("comm", {}, "httpGet")
library("SQL", {}, "createdatabase")

local function main_form()
  return { CurrentlyOpenRom = window.game and game().path,
    Emulator = object({ __tostring = function() return "BizHawk.Emulation.Cores.Nintendo.Gameboy.Gameboy: 1" end }) }
end
library("luanet", { import_type = function() return { OpenForms = { get_Item = main_form } } end }, "load_assembly")

-- What the window calls -------------------------------------------------------------------------------

local lua = { fire = fire, latch = latch }

---@param text string
function lua.load(text)
  local chunk, problem = load(text, "main", "t", _G)
  if chunk then scripts[#scripts + 1] = { thread = coroutine.create(chunk) } else write(problem) end
end

---@param script Script
local function exit(script)
  fire("onexit", function(listener) return listener.owner == script end)
end

---Callbacks that were registered inside other callbacks belong to no script, and stay.
function lua.stop()
  stranded = false
  for _, script in ipairs(scripts) do
    if status(script.thread) ~= "dead" then exit(script) end
  end
  scripts = {}
  unregister(function(listener) return listener.owner ~= nil end)
end

---@param after_frame boolean
function lua.resume(after_frame)
  for _, script in ipairs(suppressed and {} or scripts) do
    if status(script.thread) == "suspended" and (after_frame or not script.wants_frame) then
      enter(true)
      current, script.wants_frame = script, false
      local ok, problem = resume(script.thread)
      current = nil
      if not ok then write(tostring(problem)) elseif status(script.thread) == "dead" then exit(script) end
      enter(false)
    end
  end
  messages = 0
end

-- A set from `onframestart` reaches this frame, and is still there for the next.
function lua.start_frame()
  local bits = 0
  wished = {}
  fire("onframestart")
  if not window.game then return end
  if pad.Power then window.do_reset() end
  for bit = 0, 7 do bits = bits | (pad[BUTTONS[bit + 1]] and 1 << bit or 0) end
  game().keys(bits)
  fire("oninputpoll")
end

---Gambatte tells no value, and calls a hook that has no address again, with the offset behind the address.
---@param kind integer
---@param address integer
function lua.access(kind, address)
  fire(kind, function(listener) return (listener.address or address) == address end, address, 0, 0)
  local _, offset = game().locate(address)
  if offset then fire(kind, function(listener) return not listener.address end, offset, 0, 0) end
end

window.enter(false)
return lua
