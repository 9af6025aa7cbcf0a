-- `mcp`: where the CPU's instructions go, by routine.

local import = ...
local host = import("base.host")
local interrupts = import("base.interrupts")
local capabilities = import("machine.capabilities")
local code = import("machine.code")
local Unwinder = import("machine.flow.unwinder")
local Walker = import("machine.flow.walker")
local map = import("machine.map")
local actions = import("mcp.code.actions")
local output = import("runtime.output")
local timeline = import("runtime.timeline")

interrupts.allow()

local profile = {}

local DEFAULT_FRAMES, MOST_ROWS = 60, 20
-- After each so many samples, one more instruction lies between two. A gap that keeps changing fits no loop.
local SAMPLES_A_GAP = 200

---The routine that the CPU is in.
---@param unwinder Unwinder
---@param pc integer
---@return Frame entry or else the instruction itself
---@return boolean? unnamed
local function routine_at(unwinder, pc)
  local frames = unwinder:frames(pc, host.adapter.registers(), 1)
  local entry, cpu, walker = frames[1] and frames[1].entry, unwinder.cpu, unwinder.walker
  local starts, size = { table.unpack(cpu.vectors or {}) }, cpu.link_register and 4 or 2
  for _, pointer in ipairs(cpu.vector_pointers or {}) do
    starts[#starts + 1] = string.unpack("<I" .. size, unwinder:bytes(pointer, size) .. "\0\0\0\0")
  end
  for _, start in ipairs(starts) do
    local handler = not entry and walker:frame(start, frames[0].mode)
    entry = entry or handler and walker:walk(handler, true).seen[Walker.key(frames[0])] and handler or nil
  end
  return entry or frames[0], not entry
end

---@param action? integer|function
---@return table[]
---@return string? note
function profile.profile(action)
  capabilities.require("step")
  code.require_flow()
  local play, unwinder, thin_out = actions.of(action or DEFAULT_FRAMES), Unwinder.new(), host.adapter.thin_out
  local routines, list, total, samples, weight, left, gap = {}, {}, 0, 0, 1, 1, 1

  ---@param pc integer
  ---@return table routine
  local function find(pc)
    local region, offset = map.behind(pc)
    local key = Walker.key({ pc = pc, region = offset and region, offset = offset })
    if routines[key] then return routines[key] end
    local entry, unnamed = routine_at(unwinder, pc)
    local walk = unwinder.walker:walk(entry, true)
    entry = unnamed and not walk.exits[1] and walk.lowest or entry
    local own = entry.region and Walker.key(entry) or "firmware"
    local routine = routines["entry " .. own]
    -- With no call to go by, code that leads into a routine that is known, or that such a one leads to, is one.
    for other in pairs(unnamed and not routine and walk.seen or {}) do
      local known = routines[other]
      if known and known.unnamed and (not routine or known.order < routine.order) then routine = known end
    end
    if not routine then
      routine = { entry = entry, count = 0, unnamed = unnamed, endless = not walk.exits[1], order = #list }
      list[#list + 1], routines["entry " .. own] = routine, routine
    end
    if routine.unnamed and entry.pc < routine.entry.pc then routine.entry = entry end
    for other in pairs(walk.seen) do routines[other] = routines[other] or routine end
    routines[key] = routine
    return routine
  end

  do
    local watch <close> = timeline.watch("exec", nil, function(pc)
      left = left - gap
      if left > 0 then return end
      local routine = find(pc)
      routine.count, total, samples = routine.count + weight, total + weight, samples + 1
      weight = 1 + samples // SAMPLES_A_GAP
      left, gap = weight, thin_out and thin_out(weight) or 1
    end)
    play()
    if watch.lapsed then output.notice(watch.lapsed) end
  end
  table.sort(list, function(a, b) return a.count > b.count or a.count == b.count and a.order < b.order end)
  local rows = {}
  for index, routine in ipairs(table.move(list, 1, MOST_ROWS, 1, {})) do
    local entry = routine.entry
    local row = code.hit(entry.pc, entry.mode, entry.region, entry.offset)
    row.instructions, row.share = routine.count, (routine.count * 1000 + total // 2) // total / 1000
    row.guess = routine.unnamed and entry.region and not routine.endless and not row.label or nil
    row.label, row.at, rows[index] = nil, row.at or not entry.region and "firmware" or nil, row
  end
  if #list <= MOST_ROWS then return rows end
  return rows, ("%d smaller routines are left out"):format(#list - MOST_ROWS)
end

return profile
