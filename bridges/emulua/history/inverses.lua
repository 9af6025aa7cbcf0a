-- Undo for an emulator whose frames cannot be run again. There a state is slow, or disturbs the person's game, so each
-- write keeps what it has replaced instead. Only a load, or a call's first frame, takes a state.

local import = ...
local host = import("base.host")
local limits = import("base.limits")
local store = import("history.store")
local tape = import("history.tape")
local battery = import("machine.battery")
local capabilities = import("machine.capabilities")
local patches = import("machine.patches")
local raw = import("machine.raw")
local machine = import("machine.state")
local writes = import("machine.writes")
local callbacks = import("runtime.callbacks")
local tasks = import("runtime.tasks")
local timeline = import("runtime.timeline")

---What one change has replaced: some bytes, or the whole machine.
---@class Inverse
---@field region? Region
---@field offset? integer
---@field data? string
---@field persons? string for battery memory, the digest of the person's save at that time
---@field state? State
---@field frame? integer of that
---@field free_frames? integer likewise

---@class Inverses
---@field list Inverse[] oldest first
---@field setting Setting
---@field bytes integer
---@field loaded? boolean it has a state, which covers all later changes
---@field ran? boolean the call has run frames, which stay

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
  if not (region and offset and length) then
    return { state = machine.save(), frame = timeline.frame(), free_frames = tape.now.free_frames }
  end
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
  now.bytes = now.bytes + bytes
  store.review()
end

---The running call is about to run frames. Only a state can take those back.
function inverses.before_frames()
  local kept = tape.now.entries[#tape.now.entries].inverses
  if not kept or kept.loaded or kept.ran then return end
  if capabilities.has("states") and not host.game().unsure_states then inverses.keep() else kept.ran = true end
end

---@param kept Inverses
---@param save? "keep"|"restore"
---@param leaving fun(state: State, frames: integer)
local function swap(kept, save, leaving)
  local list, setting, wanted = {}, tape.setting(), {}
  for index = #kept.list, 1, -1 do
    local inverse = kept.list[index]
    list[#list + 1] = take(inverse.region, inverse.offset, inverse.data and #inverse.data)
    if inverse.state then
      leaving(list[#list].state, tape.now.free_frames - inverse.free_frames)
      machine.load(inverse.state, save)
      timeline.renumber(inverse.frame)
      tape.now.free_frames = inverse.free_frames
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
---@param leaving fun(state: State, frames: integer) before a load takes so much of the person's play
function inverses.swap(entries, save, done, leaving)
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
      local ok, problem = pcall(swap, entry.inverses, save, leaving)
      now.muted = nil
      if not ok then error(problem, 0) end
      done()
    end)
  end
end

return inverses
