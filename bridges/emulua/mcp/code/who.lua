-- `mcp`: which instructions write or read a place.

local import = ...
local host = import("base.host")
local interrupts = import("base.interrupts")
local capabilities = import("machine.capabilities")
local code = import("machine.code")
local places = import("machine.places")
local targets = import("machine.targets")
local Accesses = import("mcp.code.accesses")
local actions = import("mcp.code.actions")
local output = import("runtime.output")
local tasks = import("runtime.tasks")
local timeline = import("runtime.timeline")
local render = import("values.render")
local types = import("values.types")

interrupts.allow()

local who = {}

local DEFAULT_FRAMES, SO_FAR_BYTES, WIDEST = 60, 4000, 4

---@param rows table[]
---@return table[] rows
local function busiest_first(rows)
  table.sort(rows, function(a, b)
    if a.count ~= b.count then return a.count > b.count end
    return (a.rom_offset or a.pc or 0) < (b.rom_offset or b.pc or 0)
  end)
  return rows
end

---@param kind "read"|"write"
---@param place Place
---@param length integer
---@param accesses Accesses
---@return {lapsed?: string} watch
---@return boolean? tells_pc
local function watch_place(kind, place, length, accesses)
  -- A wide access begins before the place, where a hook on the place itself may not hear of it.
  local cpu, lead = code.cpu(), 0
  if host.adapter.hooks_match_start and cpu.width then
    local start = place.offset or place.address
    lead = math.min(start % cpu.aligns + WIDEST - cpu.aligns, start & 0xFFFF)
  end
  local target, distance = targets.of(places.shift(place, -lead), length + lead)
  return timeline.watch(kind, target, function(used, pc, done, value)
    local past = distance(used)
    if past then accesses:on_access(past - lead, used, pc, done, value) end
  end)
end

---@param kind "read"|"write"
---@param place Place
---@param accesses Accesses
---@return table? watch
local function watch_transfers(kind, place, accesses)
  local own, from_place = targets.of(place, 1)
  for _, transfer in ipairs(host.game().console.transfers or {}) do
    local reached = {}
    for _, alias in ipairs(own.addresses) do
      local reaches = kind == "read" and transfer.reads or kind == "write" and alias >= transfer.first
        and alias <= transfer.last
      reached[#reached + 1] = reaches and alias or nil
    end
    if reached[1] then
      accesses.transfer = kind == "write" and transfer or nil
      local target, distance = targets.of({ address = transfer.register }, 1)
      return (timeline.watch("write", target, function(used, pc, _, value)
        local shown = {}
        for _, alias in ipairs(distance(used) == 0 and reached or {}) do
          shown[#shown + 1] = from_place(alias) == 0 and alias or nil -- Another bank may be there.
        end
        if shown[1] then accesses:on_transfer(transfer, shown, pc, value) end
      end))
    end
  end
end

---What may lie behind an empty answer.
---@param kind "read"|"write"
---@param place Place
---@param transfer? Transfer
---@return string?
local function unseen(kind, place, transfer)
  if transfer then return ("%s that began before the watch may be unseen"):format(transfer.name) end
  local region = places.behind(place)
  if kind == "write" and region and region.is_rom then
    return "a mapper's register may answer at other addresses too"
  end
  return places.doubt(place)
end

---@param kind "read"|"write"
---@param where any
---@param action? integer|function
---@param type_name? string
---@return table[]
---@return string? note if the list is not the whole truth
local function watch(kind, where, action, type_name)
  capabilities.require("watch")
  local number, play = types.get(type_name), actions.of(action or DEFAULT_FRAMES)
  local place = places.of(where, number.size)
  local accesses, task = Accesses.new(kind, place, number), tasks.current
  local rows = accesses.rows
  -- No code of an interruptible module runs once its task is stopped, so this is left for the task's end.
  local unfinished = tasks.defer(function()
    if not (task.stop and rows[1]) then return end
    output.write("hits so far: " .. render.value(busiest_first(rows), SO_FAR_BYTES), task.origin.label, true)
  end)
  do
    local watching <close>, tells_pc = watch_place(kind, place, number.size, accesses)
    local _ <close> = watch_transfers(kind, place, accesses)
    local _ <close> = not tells_pc and timeline.watch("exec", nil, function(pc) accesses:on_instruction(pc) end)
    play()
    accesses.note = watching.lapsed or accesses.note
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
---@param type_name? string
---@return table[]
function who.who_writes(where, action, type_name)
  return watch("write", where, action, type_name)
end

---@param where any
---@param action? integer|function
---@param type_name? string
---@return table[]
function who.who_reads(where, action, type_name)
  return watch("read", where, action, type_name)
end

return who
