-- The `emu` API of the Mesen stand-in, in the Lua state of one script. tests/test_standins.py holds its
-- faults against the real core.

local window, game = ...
local error, pcall, select, tostring, type, sethook = error, pcall, select, tostring, type, debug.sethook

local TIMEOUT, NO_SIDE_EFFECTS, CPU, BUS, EXEC = 1, 0x100, 7, 7, 2
local BUTTONS = { "a", "b", "select", "start", "right", "left", "up", "down" }

---@param names string
---@return table<string, integer> numbered from 0
local function enumeration(names)
  local numbers, count = {}, 0
  for name in names:gmatch("%S+") do numbers[name], count = count, count + 1 end
  return numbers
end

local api = {
  callbackType = enumeration("read write exec"),
  cpuType = enumeration("snes spc necDsp sa1 gsu cx4 st018 gameboy nes pce sms gba ws"),
  eventType = enumeration("nmi irq startFrame endFrame reset scriptEnded inputPolled stateLoaded stateSaved codeBreak"),
  memType = enumeration([[snesMemory spcMemory sa1Memory necDspMemory gsuMemory cx4Memory st018Memory gameboyMemory
    nesMemory gbaMemory snesPrgRom snesWorkRam nesPrgRom nesInternalRam gbaPrgRom gbaExtWorkRam
    gbPrgRom gbWorkRam gbCartRam gbHighRam gbVideoRam gbSpriteRam]]),
}
local EVENTS, regions, types = api.eventType, {}, {}
for _, number in pairs(api.memType) do regions[number] = "none" end
for region, name in pairs({ bus = "gameboyMemory", rom = "gbPrgRom", wram = "gbWorkRam", sram = "gbCartRam",
  hram = "gbHighRam", vram = "gbVideoRam", oam = "gbSpriteRam" }) do
  regions[api.memType[name]], types[region] = region, api.memType[name]
end
for _, cpu in ipairs({ "snes", "gameboy", "nes", "gba" }) do
  api.memType[cpu .. "Debug"] = api.memType[cpu .. "Memory"] | NO_SIDE_EFFECTS
end
---Where each memory shows on the bus, mirrors included.
local SPANS = { rom = { 0, 0x7FFF }, vram = { 0x8000, 0x9FFF }, sram = { 0xA000, 0xBFFF }, wram = { 0xC000, 0xFDFF },
  oam = { 0xFE00, 0xFE9F }, hram = { 0xFF80, 0xFFFE } }

local started, in_exec = false, false

---Whatever is not a number counts as 0, which as a memory type is the SNES's bus.
---@param value any
---@return integer
local function integer(value)
  return type(value) == "number" and math.floor(value) or 0
end

---@param memory any
---@return string
local function region_of(memory)
  return regions[integer(memory)] or error("invalid memory type", 0)
end

---@param name string
---@param least integer
---@param most integer
---@param fn function
local function define(name, least, most, fn)
  api[name] = function(...)
    local count = select("#", ...)
    if count < least or count > most then error(("too %s parameters."):format(count < least and "few" or "many"), 2) end
    return fn(...)
  end
end

-- Callbacks -------------------------------------------------------------------------------------------

local deadline = 0

-- Coroutines do not inherit it, and once it has fired it is off until the next event.
local function watchdog()
  if window.now() < deadline then return end
  sethook()
  error(("Maximum execution time (%d seconds) exceeded."):format(TIMEOUT), 0)
end

local function wind_watchdog()
  deadline = window.now() + TIMEOUT
  sethook(watchdog, "", 1000)
end

---@param ok boolean
---@return any last result
local function logged(ok, ...)
  if not ok then return window.log(tostring((...))) end
  if select("#", ...) > 0 then return (select(-1, ...)) end
end

---@alias Entry {id: integer, first?: integer, last?: integer, cpu?: integer, memory?: integer}
---@type table<integer, function>, table<integer, Entry[]>, table<integer, Entry[]>
local functions, events, hooks = {}, {}, { [0] = {}, {}, {} }
for _, number in pairs(EVENTS) do events[number] = {} end
local last_id = 2

---@param list Entry[]
---@param entry table
---@param fn function
---@return integer id
local function add(list, entry, fn)
  if type(fn) ~= "function" then error("callback function could not be found", 0) end
  last_id = last_id + 1
  entry.id, functions[last_id], list[#list + 1], list.additions = last_id, fn, entry, (list.additions or 0) + 1
  return last_id
end

---The function is freed even if no entry matches.
---@param list Entry[]
---@param wanted Entry
local function remove(list, wanted)
  functions[wanted.id] = nil
  for index, entry in ipairs(list) do
    if entry.id == wanted.id and entry.first == wanted.first and entry.last == wanted.last
      and entry.cpu == wanted.cpu and entry.memory == wanted.memory then
      table.remove(list, index)
      return
    end
  end
end

---The list is walked in place, to its old end. After an addition the rest of it is junk; after a removal,
---one entry is skipped and the last comes twice.
---@param list Entry[]
---@param visit fun(entry: Entry)
local function walk(list, visit)
  local additions, last = list.additions, list[#list]
  if last then wind_watchdog() end
  for index = 1, #list do
    if list.additions == additions then visit(list[index] or last) else logged(pcall(nil)) end
  end
  sethook()
end

---@param kind any
---@return Entry[]
local function listeners(kind)
  return events[integer(kind)] or error("invalid event type", 0)
end

define("addEventCallback", 2, 2, function(fn, kind) return add(listeners(kind), {}, fn) end)
define("removeEventCallback", 2, 2, function(id, kind) remove(listeners(kind), { id = integer(id) }) end)

---@return Entry[] list
---@return table entry
local function hook_of(kind, first, last, cpu, memory)
  local hook = { first = integer(first), last = integer(last or first), cpu = integer(cpu or CPU),
    memory = integer(memory or BUS) }
  if hook.first < 0 or hook.first > hook.last then error("start address must be <= end address", 0) end
  region_of(hook.memory)
  return hooks[integer(kind)] or error("invalid callback type", 0), hook
end

---@param kind integer
---@param hook Entry
local function watch(kind, hook)
  local span = hook.memory == BUS and { hook.first, math.min(hook.last, 0xFFFF) } or SPANS[regions[hook.memory]]
  if span and span[1] <= span[2] then window.watch(kind, span[1], span[2]) end
end

define("addMemoryCallback", 3, 6, function(fn, kind, ...)
  local list, hook = hook_of(kind, ...)
  local id = add(list, hook, fn)
  watch(integer(kind), hook)
  window.log(("Registered memory callback from $%X to $%X"):format(hook.first, hook.last))
  return id
end)

define("removeMemoryCallback", 3, 6, function(id, ...)
  local list, hook = hook_of(...)
  hook.id = integer(id)
  remove(list, hook)
  window.hooks_removed = true
end)

-- The machine -----------------------------------------------------------------------------------------

local peek, poke = game.peek, game.poke

for suffix, size in pairs({ [""] = 1, ["16"] = 2, Word = 2, ["32"] = 4 }) do
  define("read" .. suffix, 2, 3, function(address, memory, signed)
    local region, at, value = region_of(integer(memory) & ~NO_SIDE_EFFECTS), integer(address), 0
    if at < 0 then error("address must be >= 0", 0) end
    for byte = 0, size - 1 do value = value | peek(region, at + byte) << byte * 8 end
    return signed and value - (value >> size * 8 - 1 << size * 8) or value
  end)
  define("write" .. suffix, 3, 3, function(address, value, memory)
    local region, at = region_of(integer(memory) & ~NO_SIDE_EFFECTS), integer(address)
    if at < 0 then error("address must be >= 0", 0) end
    for byte = 0, size - 1 do poke(region, at + byte, integer(value) >> byte * 8 & 0xFF) end
  end)
end

define("getMemorySize", 1, 1, function(memory) return game.size(region_of(memory)) end)

define("convertAddress", 1, 3, function(address, memory)
  local from, at = region_of(memory or BUS), integer(address)
  if at < 0 or at >= game.size(from) then error("address is out of range", 0) end
  if from == "bus" then
    local region, offset = game.locate(at)
    return region and { address = offset, memType = types[region] }
  end
  for place = SPANS[from][1] + at % 0x4000, SPANS[from][2], 0x4000 do
    if select(2, game.locate(place)) == at then return { address = place, memType = BUS } end
  end
end)

define("getCdlData", 1, 1, function(memory)
  if region_of(memory) ~= "rom" then error("this memory type has no code/data log", 0) end
  local bytes, log = game.code_log(), {}
  for index = 1, #bytes do log[index - 1] = bytes:byte(index) end
  return log
end)

---@param prefix string
---@param state table
---@return table
local function with_registers(prefix, state)
  for name in ("a f b c d e h l sp pc"):gmatch("%S+") do
    state[prefix .. (name == "f" and "flags" or name)] = game.register(name)
  end
  return state
end

function api.getMasterClock() return game.cycles() end
function api.getCpuState() return with_registers("", {}) end
function api.getState() return with_registers("cpu.", { consoleType = "Gameboy", frameCount = game.frames }) end
function api.setState(state)
  if state["cpu.haltCounter"] == 0 then game.wake() end
  for key, value in pairs(state) do
    local name = key:match("^cpu%.(%l%l?)$")
    if name then game.set_register(name, value) end
  end
end
function api.getRomInfo() return { name = game.path:match("[^/\\]*$"), path = game.path, fileSha1Hash = game.hash } end

local function require_exec()
  if not in_exec then error("states work only inside an exec memory operation callback for the main CPU", 0) end
end

define("createSavestate", 0, 0, function() return require_exec() or game.save() end)
define("loadSavestate", 1, 1, function(state) return require_exec() or game.load(tostring(state)) end)

for name, wish in pairs({ reset = "reset_wanted", breakExecution = "paused" }) do
  define(name, 0, 0, function()
    if not started then error("This function cannot be called outside a callback", 0) end
    window[wish] = true
  end)
end
define("resume", 0, 0, function() window.paused = false end)
define("stop", 0, 1, function() window.power_off_soon() end)

-- Input, pictures and the log -------------------------------------------------------------------------

define("getInput", 1, 2, function(port)
  local pad = {}
  for bit, name in ipairs(integer(port) == 0 and BUTTONS or {}) do pad[name] = window.pad >> bit - 1 & 1 == 1 end
  return pad
end)

define("setInput", 2, 3, function(pad, _, port)
  local bits = window.pad
  for bit, name in ipairs(integer(port) == 0 and BUTTONS or {}) do
    if pad[name] ~= nil then bits = bits & ~(1 << bit - 1) | (pad[name] and 1 << bit - 1 or 0) end
  end
  window.press(bits)
end)

function api.getMouseState() return { x = -1, y = -1, left = false, middle = false, right = false } end
function api.getScreenSize() return { width = 160, height = 144 } end
function api.takeScreenshot() return window.screenshot() end

-- The frame just finished, but blended with black.
function api.getScreenBuffer()
  local bytes, pixels = game.picture(), {}
  for index = 1, #bytes // 4 do pixels[index] = (">I3"):unpack(bytes, index * 4 - 3) >> 1 & 0x7F7F7F end
  return pixels
end

define("log", 1, 1, function(line) window.log(type(line) == "string" and line or tostring(tonumber(line) or "")) end)
for name in ("clearScreen displayMessage drawLine drawPixel drawRectangle drawString"):gmatch("%S+") do
  api[name] = function() end
end

-- What the window calls -------------------------------------------------------------------------------

local script = {}

---@param text string
---@param name string
---@param folder string
function script.start(text, name, folder)
  if window.io_allowed then
    package.cpath = ""
    package.preload["socket.core"] = package.preload["socket.core"] or window.socket_library
      and package.loadlib(window.socket_library, "luaopen_socket_core")
    -- The folder is pasted into Lua source with only backslashes escaped, so an apostrophe loses the entry.
    pcall(load(("package.path = package.path .. ';%s?.lua'"):format((folder:gsub("\\", "\\\\")))))
  else
    for library in ("io os require package dofile loadfile"):gmatch("%S+") do _G[library] = nil end
  end
  _G.emu = api
  window.log("Loading script...")
  local chunk, problem = load(text, name)
  wind_watchdog()
  if chunk then started, problem = pcall(chunk) end
  sethook()
  window.log(started and "Script loaded successfully." or tostring(problem))
end

---@param event string
function script.fire(event)
  walk(events[EVENTS[event]], function(entry) logged(pcall(functions[entry.id], CPU)) end)
end

---@param kind integer
---@param address integer
---@param value integer
---@return integer value an integer from a callback replaces it
function script.access(kind, address, value)
  in_exec = kind == EXEC
  walk(hooks[kind], function(hook)
    local region, at = "bus", address
    if hook.memory ~= BUS then region, at = game.locate(address) end
    if hook.cpu ~= CPU or types[region] ~= hook.memory or at < hook.first or at > hook.last then return end
    local result = logged(pcall(functions[hook.id], address, value))
    if math.type(result) == "integer" then value = result & 0xFF end
  end)
  in_exec = false
  return value
end

function script.watch_all()
  for kind, list in pairs(hooks) do
    for _, hook in ipairs(list) do watch(kind, hook) end
  end
end

return script
