-- The whole machine as one value, and the picture that goes with it.

local import = ...
local address = import("lib.address")
local control = import("control")
local host = import("host")
local msgpack = import("msgpack")
local output = import("output")
local tasks = import("tasks")

---@class State
---@field format integer
---@field emulator string
---@field rom string
---@field rom_hash string
---@field data string the emulator's own state
---@field picture? string

local machine = {}

local MAGIC, FORMAT = "emulua state\n", 1

-- Emulators go on showing the old picture after a load, so a state carries its own.
---@type string?, integer?
local picture, picture_frame

---@return string?
function machine.picture()
  host.game()
  return picture_frame == control.frames and picture or tasks.on_host(host.adapter.screenshot)
end

---@return string name of the emulator, and of its core, whose states these are
function machine.emulator()
  local core = host.game().core
  return host.adapter.kind .. (core and "-" .. core or "")
end

---Go on to the next instruction, keeping the picture: just after a frame, not all emulators can take it.
function machine.to_instruction()
  if control.at_instruction then return end
  picture, picture_frame = machine.picture(), control.frames
  control.next_instruction()
end

---@param fn fun(): any gives nil if the emulator will do it only at a later instruction
---@return any
local function when_allowed(fn)
  local result = tasks.on_host(fn)
  if result ~= nil then return result end
  control.next_instruction()
  return tasks.on_host(fn) or error(("%s would not save or load a state here"):format(host.adapter.name), 0)
end

---@return State
function machine.save()
  if host.adapter.states_need == "instruction" then machine.to_instruction() end
  local game = host.game()
  return { format = FORMAT, emulator = machine.emulator(), rom = game.rom, rom_hash = game.rom_hash,
    data = when_allowed(host.adapter.save_state), picture = machine.picture() }
end

-- The Game Boy cartridge types, from the header, that have RAM but no battery.
local GB_TYPE, GB_UNSAVED_RAM = 0x147, "\x02\x05\x08\x0C\x12\x1A\x1D"

---@param game Game
---@return boolean
local function has_battery(game)
  local rom = game.system == "GB" and game.regions.rom
  return not (rom and GB_UNSAVED_RAM:find(address.read(rom, GB_TYPE, 1), 1, true))
end

---The emulator would write a state's older battery RAM over the user's save file.
---@param data string
---@return boolean? loaded
local function load_but_keep_battery(data)
  local game, batteries = host.game(), {}
  for _, region in pairs(has_battery(game) and game.regions or {}) do
    if region.battery then batteries[region] = address.read(region, 0, region.size) end
  end
  local loaded = host.adapter.load_state(data)
  for region, content in pairs(batteries) do
    if address.read(region, 0, region.size) ~= content then
      address.write(region, 0, content)
      output.notice("battery RAM was kept as it is, not loaded from the state, to protect the save file")
    end
  end
  return loaded
end

---@param state State
---@param any_rom? boolean
function machine.load(state, any_rom)
  local game = host.game()
  if state.emulator ~= machine.emulator() or state.rom_hash ~= game.rom_hash and not any_rom then
    error(("that state is for %s on %s, not for this ROM and emulator (%s on %s)")
      :format(state.rom, state.emulator, game.rom, machine.emulator()), 0)
  end
  if host.adapter.states_need == "instruction" and not control.at_instruction then control.next_instruction() end
  if host.adapter.states_need == "frame" and control.at_instruction then control.wait(1) end
  -- Unhooked, so that no cancel can fall between the load and the repair.
  if not when_allowed(function() return tasks.unhooked(load_but_keep_battery, state.data) end) then
    error(("%s could not load that state"):format(host.adapter.name), 0)
  end
  picture, picture_frame, control.edits = state.picture, control.frames, control.edits + 1
end

---@param state table
---@return string
function machine.encode(state)
  local stored = {}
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
