-- An 8-bit CPU handles a pointer in halves, so its two bytes seldom lie side by side in the ROM.

local import = ...
local interrupts = import("base.interrupts")

interrupts.allow()

local IMMEDIATE, INDEXED = "\xA9\xA2\xA0", "\xBD\xB9"
-- What may lie between the two loads, and its size: a store, a push or a transfer.
local BETWEEN = { [0x85] = 2, [0x86] = 2, [0x84] = 2, [0x95] = 2, [0x8D] = 3, [0x8E] = 3, [0x8C] = 3, [0x9D] = 3,
  [0x99] = 3, [0x48] = 1, [0xAA] = 1, [0xA8] = 1 }

---Each two loads in a row.
---@param rom string
---@param opcodes string
---@param size integer of such a load
---@param found fun(first: integer, second: integer) gets their offsets
local function each_pair(rom, opcodes, size, found)
  for opcode in opcodes:gmatch(".") do
    local at = rom:find(opcode, 1, true)
    while at do
      local second = at + size + (BETWEEN[rom:byte(at + size)] or 0)
      if second + size - 1 <= #rom and opcodes:find(rom:sub(second, second), 1, true) then found(at - 1, second - 1) end
      at = rom:find(opcode, at + 1, true)
    end
  end
end

---@param rom string
---@param word integer
---@param resolve fun(address: integer, offset: integer): integer? what the code at that offset reaches there
---@param found fun(offset: integer, low: integer, high: integer) of the first load, and of the two bytes
return function(rom, word, resolve, found)
  local low, high = word & 0xFF, word >> 8
  ---@param load integer
  ---@param one integer
  ---@param other integer
  local function try(load, one, other)
    local a, b = rom:byte(one + 1), rom:byte(other + 1)
    if a == low and b == high then return found(load, one, other) end
    if a == high and b == low then found(load, other, one) end
  end
  each_pair(rom, IMMEDIATE, 2, function(first, second) try(first, first + 1, second + 1) end)
  each_pair(rom, INDEXED, 3, function(first, second)
    local one = rom:byte(first + 1) == rom:byte(second + 1) and resolve(string.unpack("<I2", rom, first + 2), first)
    local other = one and resolve(string.unpack("<I2", rom, second + 2), second)
    -- Tables that are a byte apart are one of whole words.
    local length = other and math.abs(one - other) or 0
    for index = 0, length > 1 and math.min(length, 256) - 1 or -1 do try(first, one + index, other + index) end
  end)
end
