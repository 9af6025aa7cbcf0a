-- The embedded host's breakpoints, watchpoints and code/data log. emulua/launcher/debugger.c is the other half.

local import = ...
local events = import("adapter.events")
local host = import("base.host")
local bridge = import("core.bridge")
local adapter = import("emulators.mgba.adapter")
local memories = import("emulators.mgba.memories")

local debugger = {}

local KINDS = { exec = 0, read = 1, write = 2 }
local ADDRESS, VALUE, WIDTH, PC, AGAIN, SOURCE = 0, 1, 2, 3, 4, 5
local hit, set_mode = emulua_hit, emulua_mode

-- The log needs the host to step, which takes up to half as long again. So a long wait is logged only in its first
-- frames, until the log has been asked for.
local LOGGED_FRAMES = 120
-- With the frame that follows, this is as far as the history's states are apart.
local LONGEST_COAST = 119

---@type table<string, {target?: Target, fn?: Watcher}[]>
local watches = { exec = {}, read = {}, write = {} }
local frames_in_call, log_wanted, must_step, watching, everywhere = 0, false, false, false, 0
local flat_out, depth = false, 0
---The kinds of which the host has an old list. It can be told only from the main thread.
---@type table<string, true>
local changed = {}

---@param kind string
local function rebuild(kind)
  local kept = {}
  emulua_watch(KINDS[kind], 0, 0)
  for _, watch in ipairs(watches[kind]) do
    local target = watch.fn and watch.target
    kept[#kept + 1] = watch.fn and watch or nil
    for _, address in ipairs(target and target.addresses or {}) do
      local lead = kind ~= "exec" and memories.is_gba and address % 4 or 0 -- A wide access begins before it.
      emulua_watch(KINDS[kind], address - lead, math.min(target.length + lead, 0x1000000))
    end
  end
  watches[kind], changed[kind], must_step, watching, everywhere = kept, nil, false, false, 0
  for each, list in pairs(watches) do
    for _, watch in ipairs(list) do
      -- In the middle of an instruction, only the GBA tells where that began.
      watching, must_step = true, must_step or each == "exec" or not memories.is_gba or watch.target.stops == true
      everywhere = everywhere + (watch.target and 0 or 1)
    end
  end
  emulua_gap(math.min(everywhere, 1))
end

---Tell the host how to go on, as Lua hands the game back.
local function hand_back()
  for kind in pairs(changed) do rebuild(kind) end
  local stepping = must_step or log_wanted or not flat_out or frames_in_call < LOGGED_FRAMES
  set_mode(stepping, stepping or watching)
end

---Run an event's handler, whose reads and writes are not the game's.
---@param handler function
function debugger.aside(handler, ...)
  set_mode(false, false)
  depth = depth + 1
  handler(...)
  depth = depth - 1
  if depth == 0 then hand_back() end
end

function adapter.watch(kind, target, fn)
  local watch = { target = target, fn = fn }
  watches[kind], changed[kind] = { watch, table.unpack(watches[kind]) }, true
  return function() watch.fn, changed[kind] = nil, true end, true
end

function adapter.thin_out(gap)
  gap = everywhere == 1 and gap or 1
  emulua_gap(gap)
  return gap
end

---@type Watcher[]
local before_next = {}

local function on_instruction()
  local pc, halt, list = hit(PC), false, watches.exec
  if before_next[1] then
    for _, fn in ipairs(before_next) do halt = fn(pc) or halt end
    before_next = {}
    emulua_gap(math.min(everywhere, 1))
  end
  for index = 1, #list do
    local fn, target = list[index].fn, list[index].target
    halt = fn and (not target or (pc - target.addresses[1]) % target.period == 0) and fn(pc) or halt
  end
  if halt then bridge.halt() end
end

local serial = 0

---@param kind string
---@return function
local function on_access(kind)
  ---@type AccessFacts
  local facts = {}
  return function()
    local address, value, pc, source, list = hit(ADDRESS), hit(VALUE), hit(PC), hit(SOURCE), watches[kind]
    serial = serial + 1 - hit(AGAIN)
    facts.width, facts.serial, facts.source = hit(WIDTH), serial, source ~= 0 and source & 0x7FFFFFFF or nil
    for index = 1, #list do
      local fn = list[index].fn
      local after = fn and fn(address, (pc ~= 0 or source == 0) and pc or nil, false, value, facts)
      if after then
        before_next[#before_next + 1] = after --[[@as Watcher]]
        emulua_gap(1)
      end
    end
  end
end

for name, handler in pairs({ exec = on_instruction, read = on_access("read"), write = on_access("write") }) do
  local guarded = events.guarded(handler)
  callbacks:add("emulua_" .. name, function() debugger.aside(guarded) end)
end

function adapter.code_log()
  log_wanted = true
  return emulua_code_log(host.game().regions.rom.size)
end

function adapter.before_call()
  frames_in_call = 0
end

---@param fast boolean the host runs flat out
function debugger.frame(fast)
  frames_in_call, flat_out = frames_in_call + 1, fast
  if not (fast and emulua_coast) or watching or changed.exec or changed.read or changed.write then return end
  local logged = LOGGED_FRAMES - frames_in_call
  local frames = bridge.coast(logged > 0 and math.min(logged - 1, LONGEST_COAST) or LONGEST_COAST)
  if frames > 0 then emulua_coast(frames) end
  frames_in_call = frames_in_call + frames
end

-- The bank of the ROM is otherwise to be had only from a state.
local bank_from_state = adapter.bank
function adapter.bank(region)
  return region == "rom" and not memories.is_gba and emulua_rom_offset(0x4000) // 0x4000 or bank_from_state(region)
end

adapter.names_dma, adapter.written = true, emulua_written
hand_back()
return debugger
