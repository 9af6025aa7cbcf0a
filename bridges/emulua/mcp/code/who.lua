-- `mcp`: which instructions write or read an address.

local import = ...
local host = import("base.host")
local interrupts = import("base.interrupts")
local address = import("machine.address")
local code = import("machine.code")
local output = import("runtime.output")
local tasks = import("runtime.tasks")
local timeline = import("runtime.timeline")
local check = import("values.check")
local render = import("values.render")
local types = import("values.types")

interrupts.allow()

local who = {}

local DEFAULT_FRAMES, MOST_ROWS = 60, 256

local SO_FAR_BYTES = 4000

---@param rows table[]
---@return table[] rows
local function busiest_first(rows)
  table.sort(rows, function(a, b)
    if a.count ~= b.count then return a.count > b.count end
    return (a.rom_offset or a.pc) < (b.rom_offset or b.pc)
  end)
  return rows
end

---@param kind "read"|"write"
---@param place integer|string
---@param action? integer|function
---@param type_name? string
---@return table[]
---@return string? note if the watch did not last
local function watch(kind, place, action, type_name)
  host.require("watch")
  local game, number = host.game(), types.get(type_name)
  local target = address.system().canonical(address.bus(place))
  local first = game.system == "GBA" and host.adapter.hooks_match_start and target & ~3 or target
  if type(action) ~= "function" then
    local frames = check.integer(action or DEFAULT_FRAMES, "the action, if not a function,", 1)
    action = function() timeline.wait(frames) end
  end

  local function value() return types.decode(number, address.read(game.bus, target, number.size)) end
  local rows, listings, by_key = {}, {}, {}
  local known, known_edits, known_frame = value(), timeline.edits, timeline.frames
  ---The row of the instruction that is under way, and that instruction's address.
  local open, running

  -- Emulators differ on whether a hook comes before or after the write, so the value is read once
  -- the instruction is surely over.
  local function close()
    known = value()
    open[kind == "write" and "new" or "value"], open = known, nil
  end

  ---@param pc integer
  local function on_instruction(pc)
    if open then close() end
    running = pc
    if timeline.edits ~= known_edits or timeline.frames ~= known_frame then
      known, known_edits, known_frame = value(), timeline.edits, timeline.frames
    end
  end

  ---@type Watcher
  local function on_access(used, pc, done)
    used = address.system().canonical(used)
    if used < target and first < target and used + code.access_width(pc or running or used) <= target then return end
    if pc and open then close() end
    if pc and not done then known = value() end
    done = done or pc and kind == "read"
    pc = pc or running
    if open or not pc then return end -- One instruction may touch the place twice.
    local bytes = code.bytes_at(pc)
    local key = pc .. bytes -- Banks share addresses, so the code tells them apart.
    if not by_key[key] and #rows < MOST_ROWS then
      by_key[key] = code.place(pc)
      by_key[key].count, by_key[key].old = 0, kind == "write" and known or nil
      rows[#rows + 1], listings[#rows + 1] = by_key[key], code.listing(pc, bytes, host.adapter.registers())
    end
    open = by_key[key] or { count = 0 }
    open.count = open.count + 1
    if done then close() end
  end

  local task = tasks.current
  local lapsed
  -- No code of an interruptible module runs once its task is stopped, so this is left for the task's end.
  local unfinished = tasks.defer(function()
    if not (task.stop and rows[1]) then return end
    output.print("hits so far: " .. render.value(busiest_first(rows), SO_FAR_BYTES), task.origin.label)
  end)
  do
    local accesses <close>, tells_pc = timeline.watch(kind, first, target + number.size - first, on_access)
    local _ <close> = not tells_pc and timeline.watch("exec", nil, nil, on_instruction)
    action()
    lapsed = accesses.lapsed
  end
  if open then close() end
  code.annotate(rows, listings)
  unfinished.fn = nil
  if lapsed then return busiest_first(rows), lapsed end
  return busiest_first(rows)
end

---@param place integer|string
---@param action? integer|function frames to watch, or what to do meanwhile
---@param type_name? string
---@return table[]
function who.who_writes(place, action, type_name)
  return watch("write", place, action, type_name)
end

---@param place integer|string
---@param action? integer|function
---@param type_name? string
---@return table[]
function who.who_reads(place, action, type_name)
  return watch("read", place, action, type_name)
end

return who
