-- The whole machine as one value, and the picture that goes with it.

local import = ...
local host = import("base.host")
local battery = import("machine.battery")
local capabilities = import("machine.capabilities")
local changes = import("runtime.changes")
local output = import("runtime.output")
local tasks = import("runtime.tasks")
local timeline = import("runtime.timeline")
local workspace = import("runtime.workspace")
local check = import("values.check")
local msgpack = import("values.msgpack")

---@class State
---@field format integer
---@field emulator string
---@field rom string
---@field rom_hash string
---@field data string the emulator's own state
---@field picture? string
---@field battery? string the digest of its battery memory
---@field persons? string the digest of the person's last save before it
---@field play? integer frames of the person's that an undo took away with it
---@field rescue? integer counts such states
---@field frame? integer this and the rest make it a checkpoint
---@field held? boolean
---@field random? integer[]
---@field setting? table

local machine = {}

local MAGIC, FORMAT = "emulua state\n", 1

---Emulators go on showing the old picture after a load, so a state carries its own.
---@return string?
function machine.picture()
  if not capabilities.has("pictures") then return nil end
  return workspace.picture_frame == timeline.frames and workspace.picture or tasks.on_host(host.adapter.screenshot)
end

---Call before leaving the end of a frame: just after it, not all emulators can take the picture.
function machine.keep_picture()
  workspace.picture, workspace.picture_frame = machine.picture(), timeline.frames
end

local function refuse_in_callback()
  if not tasks.current.name then return end
  error(("%s saves and loads states only before an instruction, which a %s cannot wait for; use an exec hook, or"
    .. " mcp.spawn(function() ... end)"):format(host.adapter.name, tasks.current.name), 0)
end

function machine.to_instruction()
  if timeline.at_instruction then return end
  refuse_in_callback()
  machine.keep_picture()
  timeline.next_instruction()
end

---@param pictured? boolean
---@return State? state nil if the emulator will save only at a later instruction
function machine.capture(pictured)
  local game, data = host.game(), tasks.on_host(host.adapter.save_state)
  if not data then return nil end
  local now = battery.look()
  return { format = FORMAT, emulator = host.emulator(), rom = game.rom, rom_hash = game.rom_hash, data = data,
    picture = pictured and machine.picture() or nil, battery = now.digest, persons = now.persons }
end

---@return State
function machine.save()
  capabilities.require("states")
  if host.adapter.states_need == "instruction" then machine.to_instruction() end
  local state = machine.capture(true)
  if state then return state end
  timeline.next_instruction()
  return machine.capture(true) or error(("%s would not save or load a state here"):format(host.adapter.name), 0)
end

---@param since string
---@param do_it string
function machine.refuse_save(since, do_it)
  error(("the game %s written its battery save since %s, and not at a snippet's bidding. %s"
    .. ' with {save = "keep"} to leave the save as it is, or with {save = "restore"} to take the older one;'
    .. " a copy of the one that it replaces is kept"):format(host.game().hidden_save and "may have" or "has", since,
    do_it), 0)
end

local function refuse()
  machine.refuse_save("that state was made", "Load it")
end

---@param state State
---@param save? "keep"|"restore"
---@return boolean? loaded
---@return boolean? kept the battery memory is not the state's
local function load_now(state, save)
  battery.protect("load")
  local now = battery.look()
  local content, digest = now.content, now.digest
  local same = digest == state.battery and digest ~= battery.BLANK
  local keep = same or save == "keep" and content ~= ""
  local loaded = tasks.on_host(host.adapter.load_state, state.data, keep)
  if not loaded then return loaded end
  workspace.picture, workspace.picture_frame = state.picture, timeline.frames
  timeline.edited()
  changes.jumped("load", (same or not keep) and state.battery and state or nil)
  if same then battery.unchanged() end
  local differs = battery.look().digest ~= digest
  if keep and differs then battery.write(content) end
  if save == "restore" then now.persons = state.persons or now.digest end
  return true, keep and (differs or state.battery ~= nil and state.battery ~= digest)
end

---@param state State
---@param save? "keep"|"restore"
---@return boolean? kept
local function load(state, save)
  if host.adapter.states_need == "instruction" and not timeline.at_instruction then
    refuse_in_callback()
    timeline.next_instruction(host.adapter.wake)
  end
  if host.adapter.states_need == "frame" and timeline.at_instruction then timeline.wait(1) end
  local loaded, kept = tasks.atomic(load_now, state, save)
  if loaded == nil then
    timeline.next_instruction()
    loaded, kept = tasks.atomic(load_now, state, save)
  end
  if not loaded then error(("%s could not load that state"):format(host.adapter.name), 0) end
  return kept
end

---A state that does not say what its battery memory holds shows it only by being loaded.
---@param state State
local function load_if_battery_is_same(state)
  local before = machine.save()
  local _ <close> = tasks.defer(function()
    if battery.look().digest ~= before.battery then load_now(before, "restore") end
  end)
  load(state)
  if battery.look().digest == before.battery then return end
  load(before, "restore")
  refuse()
end

---@param state State
---@return boolean
function machine.is_other_build(state)
  local game = host.game()
  return state.emulator == host.emulator() and state.rom == game.rom and state.rom_hash ~= game.rom_hash
end

---@param save any
---@return "keep"|"restore"|nil
function machine.save_option(save)
  save = save ~= nil and check.choice(save, "save option", { keep = "keep", restore = "restore" }) or nil
  if save == "keep" and host.game().hidden_save then
    error(('%s shows scripts no save memory for this cartridge, so it cannot be kept apart; {save = "restore"} loads'
      .. " the state, after a copy of the whole machine"):format(host.adapter.name), 0)
  end
  return save
end

---Whether a load of this state puts no save of the person's at stake.
---@param state State
---@return boolean
function machine.spares_save(state)
  local now = battery.look()
  return now.persons == battery.BLANK or now.persons == state.persons or now.digest == state.battery
end

---Load by the battery rule of docs/saves.md.
---@param state State
---@param save? any what to do with a save of the person's
---@param any_rom? boolean
function machine.load(state, save, any_rom)
  capabilities.require("states")
  local game = host.game()
  save = machine.save_option(save)
  if machine.is_other_build(state) and not any_rom then
    error(("that state is from an earlier build of %s (hash %.8s), not for this ROM and emulator: %s (hash %.8s). Code"
      .. " and variables may have moved, so play to that point again, and save the state anew")
      :format(game.rom, state.rom_hash, game.rom, game.rom_hash), 0)
  elseif state.emulator ~= host.emulator() or state.rom_hash ~= game.rom_hash and not any_rom then
    error(("that state is for %s (hash %.8s) on %s, not for this ROM and emulator: %s (hash %.8s) on %s")
      :format(state.rom, state.rom_hash, state.emulator, game.rom, game.rom_hash, host.emulator()), 0)
  end
  tasks.current.drives = true
  local safe = save or machine.spares_save(state)
  if not safe and state.battery then refuse() end
  changes.before(true)
  changes.replacing()
  if not safe then return load_if_battery_is_same(state) end
  if load(state, save) then output.notice("battery memory was kept as it is, and differs from the state's") end
end

---Let the emulator's own API load a state.
---@param native function
---@return any ...
function machine.load_natively(native, ...)
  changes.before(true)
  return tasks.atomic(function(...)
    battery.protect("load")
    local before = battery.look().digest
    local results = table.pack(native(...))
    tasks.current.drives = true
    timeline.edited()
    changes.jumped("load")
    if battery.look().digest ~= before and before ~= battery.BLANK then
      output.notice("a native load replaced the battery save; `emulua saves` has a copy from before it")
    end
    return table.unpack(results, 1, results.n)
  end, ...)
end

---@param state table
---@param name? string
---@return string
function machine.encode(state, name)
  local stored = { name = msgpack.bytes(name) }
  for key, value in pairs(state) do stored[key] = value end
  stored.data, stored.picture = msgpack.bytes(state.data), msgpack.bytes(state.picture)
  return MAGIC .. msgpack.encode(stored)
end

---@param data string
---@return table
function machine.decode(data)
  local ok, state = pcall(msgpack.decode, data:sub(#MAGIC + 1))
  if data:sub(1, #MAGIC) ~= MAGIC or not ok or type(state) ~= "table" then error("that state is damaged", 0) end
  if state.format ~= FORMAT then error("that state is from a later release of emulua", 0) end
  return state
end

return machine
