-- What this emulator can do with this game. It follows from what the adapter gives.

local import = ...
local host = import("base.host")

local capabilities = {}

local ALL_THREE = "Mesen, mGBA and BizHawk can"

---For each: the adapter's fields that it takes, what it is in words, and where else it is to be had.
local NEEDS = {
  hold = { { "stands_still" }, "hold the game still", ALL_THREE },
  frames = { { "frame_event" }, "count exact frames", ALL_THREE },
  input = { { "buttons", "set_buttons", "frame_event" }, "press buttons", ALL_THREE },
  pictures = { { "screenshot" }, "show its picture", ALL_THREE },
  states = { { "save_state", "load_state" }, "save and load states", ALL_THREE },
  rewind = { { "save_state", "load_state", "pad" }, "run past frames again", ALL_THREE },
  patches = { {}, "show scripts this game's ROM", "Mesen and mGBA do, for their systems" },
  registers = { { "registers" }, "show the CPU's registers", ALL_THREE },
  watch = { { "watch", "registers" }, "watch the CPU", ALL_THREE },
  step = { { "watch", "registers", "stands_still" }, "run single instructions", ALL_THREE },
  coverage = { { "code_log" }, "show a code/data log", "Mesen does, and so does an mGBA that emulua launches" },
  reset = { { "reset" }, "reset the console", ALL_THREE },
}

---@param name string
---@return string? reason
local function lack(name)
  local game, need = host.game(), NEEDS[name]
  local missing = name == "patches" and not game.regions.rom
  for _, field in ipairs(need[1]) do missing = missing or not host.adapter[field] end
  return game.lacks[name] or missing and ("%s cannot %s; %s"):format(host.adapter.name, need[2], need[3]) or nil
end

---@param name string
---@return boolean
function capabilities.has(name)
  return host.loaded ~= nil and not lack(name)
end

---@param name string
function capabilities.require(name)
  local reason = lack(name)
  if reason then error(reason, 0) end
end

---@return table<string, boolean>
function capabilities.all()
  local all = {}
  for name in pairs(NEEDS) do all[name] = capabilities.has(name) end
  return all
end

return capabilities
