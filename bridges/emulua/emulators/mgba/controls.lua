-- mGBA's buttons, pictures, states and reset.

local import = ...
local breath = import("adapter.breath")
local adapter = import("emulators.mgba.adapter")
local memories = import("emulators.mgba.memories")
local states = import("emulators.mgba.states")
local presence = import("link.presence")
local hold = import("runtime.hold")
local tasks = import("runtime.tasks")

local registry = debug.getregistry()

local KEYS = { "A", "B", "Select", "Start", "Right", "Left", "Up", "Down", "R", "L" }

function adapter.buttons(port)
  return port == 1 and { table.unpack(KEYS, 1, memories.is_gba and 10 or 8) } or {}
end

---Those that `mcp` holds down, and those that the native API does.
local keys_down, keys_kept = 0, 0

function adapter.set_buttons(_, down)
  local mask = 0
  for bit, name in ipairs(KEYS) do mask = mask | (down[name] and 1 << bit - 1 or 0) end
  emu:clearKeys(keys_down & ~mask)
  emu:addKeys(mask)
  keys_down, keys_kept = mask, keys_kept & ~(keys_down & ~mask)
end

function adapter.pad()
  return emu:getKeys()
end

-- The window adds the person's keys before Lua hears of the frame.
function adapter.force_pad(keys)
  emu:setKeys(keys or keys_down | keys_kept)
end

function adapter.kept_buttons()
  return keys_kept
end

function adapter.keep_buttons(keys)
  keys_kept = keys --[[@as integer]]
end

---0.11's own `mgba-headless` has no picture, and dies of being asked to save one.
---@return boolean
local function has_picture()
  return not emu.screenshotToImage or select(2, pcall(emu.screenshotToImage, emu)) ~= nil
end

---@return boolean
local function has_window()
  return not adapter.windowless and tasks.on_host(has_picture)
end

function adapter.screenshot()
  if not has_picture() then return nil end
  return presence.through_file(function(path) emu:screenshot(path) end)
end

function adapter.save_state()
  return states.save(hold.held)
end

function adapter.load_state(data, keep_battery)
  return states.load(data, hold.held, keep_battery)
end

function adapter.stopped()
  local start = breath.give_up()
  if start and emu then states.go_back(start) end
  states.free_clock()
end

function adapter.reset()
  adapter.restore_context(registry.mCtx, emu:reset())
  states.settle()
end

return { has_picture = has_picture, has_window = has_window }
