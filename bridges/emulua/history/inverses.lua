-- Undo for an emulator whose frames cannot be run again. There a state is slow, or disturbs the person's game, so each
-- change keeps what it has replaced instead. Frames that have run stay.

local import = ...
local limits = import("base.limits")
local tape = import("history.tape")
local battery = import("machine.battery")
local patches = import("machine.patches")
local raw = import("machine.raw")
local machine = import("machine.state")
local writes = import("machine.writes")
local callbacks = import("runtime.callbacks")
local tasks = import("runtime.tasks")

---What one change has replaced: some bytes, or the whole machine.
---@class Inverse
---@field region? Region
---@field offset? integer
---@field data? string
---@field persons? string for battery memory, the digest of the person's save at that time
---@field state? State

---@class Inverses
---@field list Inverse[] oldest first
---@field setting Setting
---@field bytes integer
---@field loaded? boolean it has a state, which covers all later changes
---@field ran? boolean the call has run frames

local inverses = {}

local INVERSE_BYTES = 256

---@return Inverses
function inverses.new()
  return { list = {}, setting = tape.setting(), bytes = 0 }
end

---@param region? Region nil for the whole machine
---@param offset? integer
---@param length? integer
---@return Inverse
local function take(region, offset, length)
  if not (region and offset and length) then return { state = machine.save() } end
  return { region = region, offset = offset, data = raw.read(region, offset, length),
    persons = region.battery and battery.look().persons or nil }
end

---Keep what the running call is about to replace.
---@param region? Region nil for the whole machine
---@param offset? integer
---@param length? integer
function inverses.keep(region, offset, length)
  local now = tape.now
  local entry = now.entries[#now.entries]
  local kept = entry and entry.inverses
  if not kept or kept.loaded then return end
  local ok, inverse = pcall(take, region, offset, length)
  local bytes = ok and INVERSE_BYTES + (inverse.state and tape.size_of(inverse.state) or #inverse.data) or math.huge
  if kept.bytes + bytes > limits.history_bytes then
    now.entries = { { call = entry.call, label = entry.label } } -- No undo can go past this call.
    return
  end
  kept.list[#kept.list + 1], kept.bytes, kept.loaded = inverse, kept.bytes + bytes, inverse.state ~= nil
  now.kept_bytes = (now.kept_bytes or 0) + bytes
  if now.kept_bytes <= limits.history_bytes then return end
  now.kept_bytes = 0
  for index = #now.entries, 1, -1 do
    local size = now.entries[index].inverses and now.entries[index].inverses.bytes or 0
    if index < #now.entries and now.kept_bytes + size > limits.history_bytes // 2 then
      now.entries = table.move(now.entries, index + 1, #now.entries, 1, {})
      break
    end
    now.kept_bytes = now.kept_bytes + size
  end
end

---@param kept Inverses
---@param save? "keep"|"restore"
local function swap(kept, save)
  local list, setting, wanted = {}, tape.setting(), {}
  for index = #kept.list, 1, -1 do
    local inverse = kept.list[index]
    list[#list + 1] = take(inverse.region, inverse.offset, inverse.data and #inverse.data)
    if inverse.state then
      machine.load(inverse.state, save)
    elseif not (inverse.persons and save == "keep") then
      writes.put(inverse.region, inverse.offset, inverse.data)
    end
  end
  for _, callback in ipairs(kept.setting.callbacks) do wanted[callback] = 0 end
  callbacks.become(wanted)
  patches.go_to(kept.setting.patches)
  kept.list, kept.setting = list, setting
end

---Exchange the game's side of each call's changes for the kept one, which undoes or redoes them.
---@param entries Entry[] in the order in which to take them
---@param save? "keep"|"restore"
---@param done fun() is told of each, in the same step
function inverses.swap(entries, save, done)
  for _, entry in ipairs(save and {} or entries) do
    for _, inverse in ipairs(entry.inverses.list) do
      if inverse.state and not machine.spares_save(inverse.state)
        or inverse.persons and inverse.persons ~= battery.look().persons then
        machine.refuse_save("that point", "Do it")
      end
    end
  end
  local now = tape.now
  for _, entry in ipairs(entries) do
    tasks.atomic(function()
      now.muted = true
      local ok, problem = pcall(swap, entry.inverses, save)
      now.muted = nil
      if not ok then error(problem, 0) end
      done()
    end)
  end
end

return inverses
