-- Where each of the ARM7's instructions leads, and what it does to the stack and the link register.

local flow = {}

local SP, LR, PC, ALWAYS = 13, 14, 15, 14
local NAMES = { [SP] = "sp", [LR] = "lr", [PC] = "pc" }
for number = 0, 12 do NAMES[number] = "r" .. number end

---@param value integer
---@param bits integer
---@return integer
local function signed(value, bits)
  local sign = 1 << bits - 1
  return (value & sign * 2 - 1 ~ sign) - sign
end

---@param size integer
---@param list integer a bit for each register
---@param loads boolean
---@return Step
local function push_or_pop(size, list, loads)
  local moves = {}
  for number = 0, PC do
    if list >> number & 1 == 1 then moves[#moves + 1] = { [loads and "load" or "store"] = NAMES[number] } end
  end
  for index, move in ipairs(moves) do move.offset = (index - 1 - (loads and 0 or #moves)) * 4 end
  return { size = size, moves = moves, stack = #moves * (loads and 4 or -4),
    kind = loads and list >> PC == 1 and "return" or nil, link = 4 }
end

---Only the stack pointer, the link and their copies are followed.
---@param size integer
---@param to integer
---@param from? integer nil if the result is no register plus a constant
---@param offset integer
---@return Step
local function copy(size, to, from, offset)
  from = from ~= PC and from or nil
  local step = { size = size, moves = { { to = NAMES[to], from = NAMES[from], offset = offset } }, link = 4 }
  if to == PC then step.kind = from and "return" or "jump" end
  return step
end

local MOV_LR_PC, ADD_LR_PC, BX, THUMB_BX = 0x01A0E00F, 0x028FE000, 0x012FFF10, 0x4700
local SUB, ADD, MOV = 2, 4, 13

---@param opcode integer without its condition
---@return Step
local function arithmetic(opcode)
  local operation, base, to = opcode >> 21 & 15, opcode >> 16 & 15, opcode >> 12 & 15
  local turn, byte = opcode >> 7 & 30, opcode & 0xFF
  if operation >> 2 == 2 then -- Comparisons, and among them the moves to and from the status register.
    return { size = 4, switches = opcode & 0x0DF10000 == 0x01210000 }
  elseif opcode >> 25 == 1 and (operation == ADD or operation == SUB) then
    return copy(4, to, base, ((byte >> turn | byte << 32 - turn) & 0xFFFFFFFF) * (operation == ADD and 1 or -1))
  end
  return copy(4, to, opcode & 0x0FEF0FF0 == MOV << 21 and opcode & 15 or nil, 0)
end

---@param opcode integer without its condition
---@param pc integer
---@return Step
local function decode_arm(opcode, pc)
  local class, loads, register = opcode >> 25, opcode >> 20 & 1 == 1, opcode >> 12 & 15
  local whole = opcode & 0x0FFF0000
  if class == 5 then
    return { size = 4, kind = opcode >> 24 & 1 == 1 and "call" or "jump", link = 4,
      target = pc + 8 + signed(opcode, 24) * 4 & 0xFFFFFFFF }
  elseif opcode >> 24 == 15 then
    return { size = 4, kind = "call", link = 4, traps = true }
  elseif class >= 6 or class == 3 and opcode & 0x10 ~= 0 then -- There is no coprocessor.
    return { size = 4, kind = "illegal" }
  elseif opcode & ~15 == BX then
    return copy(4, PC, opcode & 15, 0)
  elseif whole == 0x08BD0000 or whole == 0x092D0000 then
    return push_or_pop(4, opcode & 0xFFFF, loads)
  elseif opcode & 0x0FFF0FFF == 0x049D0004 or opcode & 0x0FFF0FFF == 0x052D0004 then
    return push_or_pop(4, 1 << register, loads)
  elseif class == 4 then
    return { size = 4, kind = loads and opcode >> PC & 1 == 1 and "jump" or nil }
  elseif class <= 1 then
    return class == 0 and opcode & 0x90 == 0x90 and { size = 4 } or arithmetic(opcode)
  end
  local step = loads and copy(4, register, nil, 0) or { size = 4 }
  if opcode & 0x0F7F0000 == 0x051F0000 then
    step.literal, step.into = pc + 8 + (opcode & 0xFFF) * (opcode >> 23 & 1 == 1 and 1 or -1), NAMES[register]
  end
  return step
end

local TST, CMP, CMN = 8, 10, 11

---@param opcode integer a sum or a load
---@return integer? register that it changes
local function thumb_result(opcode)
  local top, operation = opcode >> 11, opcode >> 6 & 15
  if top == 4 or top == 0x13 or top == 0x14 or top == 0x18 or top == 0x19 then return opcode >> 8 & 7 end
  local computes = top <= 3 or opcode >> 10 == 0x10 and operation ~= TST and operation ~= CMP and operation ~= CMN
  local loads = opcode >> 12 == 5 and opcode >> 9 & 7 >= 3 or top == 0x0D or top == 0x0F or top == 0x11
  return (computes or loads) and opcode & 7 or nil
end

---@param opcode integer
---@param after integer the next halfword
---@param before integer the one before
---@param pc integer
---@return Step
local function decode_thumb(opcode, after, before, pc)
  local top = opcode >> 11
  if top == 0x1E and after >> 11 == 0x1F then
    return { size = 4, kind = "call", link = 4, target = pc + 4 + (signed(opcode, 11) << 12) + (after & 0x7FF) * 2 }
  elseif top == 0x1F then -- The CPU runs bl as two instructions, and some games use the second alone.
    return { size = 2, kind = "call", link = 4,
      target = before >> 11 == 0x1E and decode_thumb(before, opcode, 0, pc - 2).target or nil }
  elseif opcode >> 8 == 0xDF then
    return { size = 2, kind = "call", link = 4, traps = true }
  elseif opcode >> 8 == 0xDE or top == 0x1D then
    return { size = 2, kind = "illegal" }
  elseif top == 0x1C or opcode >> 12 == 0xD then
    return { size = 2, kind = "jump", conditional = top ~= 0x1C,
      target = pc + 4 + signed(opcode, top == 0x1C and 11 or 8) * 2 }
  elseif opcode & 0xF600 == 0xB400 then
    local loads = top & 1 == 1
    return push_or_pop(2, opcode & 0xFF | (opcode >> 8 & 1) << (loads and PC or LR), loads)
  elseif opcode >> 8 == 0xB0 then
    return { size = 2, stack = (opcode & 0x7F) * (opcode & 0x80 == 0 and 4 or -4) }
  elseif top == 0x15 then
    return copy(2, opcode >> 8 & 7, SP, (opcode & 0xFF) * 4)
  elseif opcode & 0xFF80 == THUMB_BX then
    if opcode >> 3 & 15 == PC then return { size = 2, kind = "jump", target = pc + 4 & ~3, mode = "arm" } end
    return copy(2, PC, opcode >> 3 & 15, 0)
  elseif opcode & 0xFD00 == 0x4400 then -- add and mov, with the high registers
    return copy(2, opcode >> 4 & 8 | opcode & 7, opcode & 0x200 ~= 0 and opcode >> 3 & 15 or nil, 0)
  elseif top == 9 then
    local step = copy(2, opcode >> 8 & 7, nil, 0)
    step.literal, step.into = (pc + 4 & ~3) + (opcode & 0xFF) * 4, NAMES[opcode >> 8 & 7]
    return step
  elseif top == 6 or top == 7 then
    return copy(2, opcode >> 8 & 7, opcode >> 8 & 7, (opcode & 0xFF) * (top == 6 and 1 or -1))
  end
  local to = thumb_result(opcode)
  return to and copy(2, to, nil, 0) or { size = 2 }
end

---@param bytes string
---@param pc integer
---@param mode? string
---@param before? string
---@return Step
function flow.decode(bytes, pc, mode, before)
  local word, earlier = string.unpack("<I4", bytes .. "\0\0\0\0"), string.unpack("<I4", before or "\0\0\0\0")
  if mode == "thumb" then return decode_thumb(word & 0xFFFF, word >> 16, earlier >> 16, pc) end
  local step, links = decode_arm(word & 0x0FFFFFFF, pc), earlier & 0x0FFFFFFF
  if (links == MOV_LR_PC or links == ADD_LR_PC) and (step.kind == "jump" or step.kind == "return") then
    step = { size = 4, kind = "call", link = 4, target = step.target }
  end
  step.conditional = word >> 28 ~= ALWAYS
  return step
end

---@param address integer
---@param pc integer
---@return Needle[]
function flow.far_needles(address, pc)
  local distance = address - pc - 8
  return { { bytes = string.pack("<I2", 0xF000 | distance + 4 >> 12 & 0x7FF), back = 0 },
    { bytes = string.pack("<I2", distance >> 10 & 0xFFFF), back = 1 } }
end

---@param rom string
---@param offset integer
---@return {offset: integer, mode: string}[]
function flow.loaders(rom, offset)
  local found = {}
  for at = math.max(offset - 1024, 0), offset - 2, 2 do
    if string.unpack("<I2", rom, at + 1) & 0xF8FF == 0x4800 | (offset - (at + 4 & ~3)) // 4 then
      found[#found + 1] = { offset = at, mode = "thumb" }
    end
  end
  for at = math.max(offset - 4096, 0), offset - 8, 4 do
    if string.unpack("<I4", rom, at + 1) & 0x0FFF0FFF == 0x059F0000 | offset - at - 8 then
      found[#found + 1] = { offset = at, mode = "arm" }
    end
  end
  return found
end

return flow
