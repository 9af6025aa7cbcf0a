-- Where each of the SM83's instructions leads, and what it does to the stack.

local flow = {}

-- The size of each instruction, sixteen opcodes to a word, but for $40 to $BF, which have one byte. 0 is illegal.
local SIZES = ([[
  1311112131111121 2311112121111121 2311112121111121 2311112121111121
  1133312111323321 1130312111303021 2110012121300021 2111012121310021]]):gsub("%s", "")
local USES = { [0x01] = "pointer", [0x11] = "pointer", [0x21] = "pointer", [0x08] = "write", [0xE0] = "write",
  [0xEA] = "write", [0xF0] = "read", [0xFA] = "read" }
local STACK = { [0x33] = 1, [0x3B] = -1, [0x31] = false, [0xF9] = false }
local JR, JP, JP_HL, CALL, RET, RETI, ADD_SP = 0x18, 0xC3, 0xE9, 0xCD, 0xC9, 0xD9, 0xE8

---@param bytes string
---@param pc integer
---@return Step
function flow.decode(bytes, pc)
  local opcode, word = string.unpack("<BI2", bytes .. "\0\0")
  local size = (opcode >= 0x40 and opcode < 0xC0) and 1 or SIZES:byte((opcode & 0x7F) + 1) - ("0"):byte()
  local signed, family = (word & 0xFF ~ 0x80) - 0x80, opcode & 0xE7
  if size == 0 then return { size = 1, kind = "illegal" } end
  if opcode == JR or family == 0x20 then
    return { size = 2, kind = "jump", target = pc + 2 + signed & 0xFFFF, conditional = opcode ~= JR }
  elseif opcode == JP or family == 0xC2 then
    return { size = 3, kind = "jump", target = word, conditional = opcode ~= JP }
  elseif opcode == CALL or family == 0xC4 then
    return { size = 3, kind = "call", target = word, conditional = opcode ~= CALL, link = 2 }
  elseif opcode & 0xC7 == 0xC7 then
    return { size = 1, kind = "call", target = opcode & 0x38, link = 2, filler = opcode == 0xFF }
  elseif opcode == RET or opcode == RETI or family == 0xC0 then
    return { size = 1, kind = "return", conditional = family == 0xC0, interrupt = opcode == RETI, link = 2 }
  end
  local step = { size = size, kind = opcode == JP_HL and "jump" or nil, stack = STACK[opcode], use = USES[opcode] }
  if opcode & 0xCB == 0xC1 then step.stack = opcode & 4 == 0 and 2 or -2 end
  if opcode == ADD_SP then step.stack = signed end
  step.operand = step.use and (size == 2 and 0xFF00 | word & 0xFF or word)
  return step
end

---@param registers table<string, integer>
---@param entry integer
---@param stores integer[][]
---@return string
function flow.prelude(registers, entry, stores)
  local r, code = registers, "\xF3" -- di
  for _, store in ipairs(stores) do code = code .. string.pack("<BBBI2", 0x3E, store[2], 0xEA, store[1]) end
  -- ld sp; af through bc and the stack; ld bc, de and hl; call
  return code .. string.pack("<BI2", 0x31, r.sp) .. string.char(0x01, r.f, r.a, 0xC5, 0xF1, 0x01, r.c, r.b, 0x11, r.e,
    r.d, 0x21, r.l, r.h) .. string.pack("<BI2", CALL, entry)
end

return flow
