-- The usual names of a console's hardware registers. consoles/hardware/ has a file for each console that has some.

local import = ...

---@class Hardware
---@field prefix string what the usual names begin with
---@field width integer of a register, unless ":bytes" follows its name
---@field rows table<integer, string> by address, the registers in a row from there; "-" is a gap
---@field mesen_bus string the memory in which Mesen keeps their labels

local hardware = {}

---Spelt out, for `library.read_ahead`.
---@type table<string, fun(): Hardware>
local FILES = {
  GB = function() return (import("consoles.hardware.gb")) end,
  GBA = function() return (import("consoles.hardware.gba")) end,
  NES = function() return (import("consoles.hardware.nes")) end,
  SNES = function() return (import("consoles.hardware.snes")) end,
}

---@param console Console
---@return Hardware
function hardware.of(console)
  return FILES[console.id] and FILES[console.id]() or { prefix = "", width = 1, rows = {} }
end

---@param console Console
---@return Symbol[]
function hardware.symbols(console)
  local known, list = hardware.of(console), {}
  for address, row in pairs(known.rows) do
    local at = address
    for name, bytes in string.gmatch(row, "([^%s:]+):?(%d*)") do
      local size = tonumber(bytes) or known.width
      if name ~= "-" then list[#list + 1] = { name = known.prefix .. name, address = at, size = size } end
      at = at + size
    end
  end
  return list
end

return hardware
