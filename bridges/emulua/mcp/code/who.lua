-- `mcp`: which instructions write or read a place.

local import = ...
local host = import("base.host")
local interrupts = import("base.interrupts")
local capabilities = import("machine.capabilities")
local code = import("machine.code")
local places = import("machine.places")
local Accesses = import("mcp.code.accesses")
local actions = import("mcp.code.actions")
local hits = import("mcp.code.hits")
local watching = import("mcp.code.watching")
local output = import("runtime.output")
local tasks = import("runtime.tasks")
local check = import("values.check")
local render = import("values.render")
local types = import("values.types")

interrupts.allow()

local who = {}

local DEFAULT_FRAMES, SO_FAR_BYTES, LONGEST_RANGE = 60, 4000, 0x40000

---@param rows table[]
---@return table[] rows
local function busiest_first(rows)
  local order = {}
  for index, row in ipairs(rows) do order[row] = (row.rom_offset or row.pc or 0) * #rows + index end
  table.sort(rows, function(a, b)
    if a.count ~= b.count then return a.count > b.count end
    return order[a] < order[b]
  end)
  return rows
end

---What may lie behind an empty answer.
---@param kind "read"|"write"
---@param place Place
---@param transfer? Transfer
---@return string?
local function unseen(kind, place, transfer)
  if transfer and transfer.first > 0 then -- One that can go anywhere is no likely reason.
    return ("%s that began before the watch may be unseen"):format(transfer.name)
  end
  local region = places.behind(place)
  if kind == "write" and region and region.is_rom then
    return "a mapper's register may answer at other addresses too"
  end
  return places.doubt(place)
end

---@param where any
---@param extent? string|integer a type, or the length of a range
---@return Place
---@return integer length
---@return NumberType? number
function who.extent_of(where, extent)
  local number = type(extent) ~= "number" and types.get(extent) or nil
  local length = number and number.size or check.integer(extent, "the length", 1, LONGEST_RANGE)
  return places.of(where, length), length, number
end

---@param kind "read"|"write"
---@param where any
---@param extent? string|integer
---@return Accesses
---@return Place
function who.prepare(kind, where, extent)
  local place, length, number = who.extent_of(where, extent)
  local port = place.region and not place.address and (host.game().console.ports or {})[place.region.name]
  if port then
    error(('the CPU reaches %s only through a register: watch "%s"'):format(place.region.name, port), 0)
  end
  return Accesses.new(kind, place, length, number), place
end

---@param kind "read"|"write"
---@param where any
---@param action? integer|function
---@param extent? string|integer
---@return table[]
---@return string? note if the list is not the whole truth
local function watch(kind, where, action, extent)
  capabilities.require("watch")
  local play, task = actions.of(action or DEFAULT_FRAMES), tasks.current
  local accesses, place = who.prepare(kind, where, extent)
  local rows = hits.as_list(accesses.rows)
  -- No code of an interruptible module runs once its task is stopped, so this is left for the task's end.
  local unfinished = tasks.defer(function()
    if not (task.stop and rows[1]) then return end
    output.write("hits so far: " .. render.value(busiest_first(rows), SO_FAR_BYTES), task.origin.label, true)
  end)
  do
    local _ <close>, main = watching.start(accesses, place)
    play()
    accesses.note = main.lapsed or accesses.note
  end
  accesses:close()
  code.annotate(rows, accesses.instructions)
  unfinished.fn = nil
  if accesses.dropped > 0 then
    output.notice(("only the first %d instructions are listed, and others made %d more accesses; watch a shorter time")
      :format(#rows, accesses.dropped))
  end
  accesses.note = accesses.note or not rows[1] and unseen(kind, place, accesses.transfer) or nil
  if accesses.note then return busiest_first(rows), accesses.note end
  return busiest_first(rows)
end

---@param where any
---@param action? integer|function frames to watch, or what to do meanwhile
---@param extent? string|integer
---@return table[]
function who.who_writes(where, action, extent)
  return watch("write", where, action, extent)
end

---@param where any
---@param action? integer|function
---@param extent? string|integer
---@return table[]
function who.who_reads(where, action, extent)
  return watch("read", where, action, extent)
end

return who
