-- The Z80 of the Master System and the Game Gear, which capstone lacks.

local BITS, EXTENDED, WITH_IX, WITH_IY, HALT = 0xCB, 0xED, 0xDD, 0xFD, 0x76

---@param opcode integer not a prefix
---@return integer
local function plain_size(opcode)
  local group, low = opcode >> 6, opcode & 7
  if group == 0 then
    if opcode & 0x0F == 1 or opcode & 0xE7 == 0x22 then return 3 end
    return (low == 6 or low == 0 and opcode >= 0x10) and 2 or 1
  end
  if group < 3 then return 1 end
  if low == 2 or low == 4 or opcode == 0xC3 or opcode == 0xCD then return 3 end
  return (low == 6 or opcode == 0xD3 or opcode == 0xDB) and 2 or 1
end

---@param bytes string
---@return integer
local function size(bytes)
  local first, second = (bytes .. "\0"):byte(1, 2)
  if first == BITS then return 2 end
  if first == EXTENDED then return second & 0xC7 == 0x43 and 4 or 2 end
  if first ~= WITH_IX and first ~= WITH_IY then return plain_size(first) end
  if second == BITS then return 4 end
  -- In place of (hl), it takes an index with a displacement.
  local displaced = second >= 0x34 and second <= 0x36
    or second >= 0x40 and second < 0xC0 and second ~= HALT and (second & 7 == 6 or second & 0xF8 == 0x70)
  return 1 + plain_size(second) + (displaced and 1 or 0)
end

---@type Cpu
return { order = "<", longest = 4, modes = {}, size = size }
