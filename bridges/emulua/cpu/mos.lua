-- What the 6502 and the 65816 share: the 65816's instructions, of which the 6502 has some at the same opcodes.

local mos = {}

---@param lists table<string, string> hex opcodes, by what they have in common
---@return table<integer, string>
function mos.by_opcode(lists)
  local found = {}
  for name, opcodes in pairs(lists) do
    for opcode in opcodes:gmatch("%x%x") do found[tonumber(opcode, 16)] = name end
  end
  return found
end

---What an instruction writes: a register, zero, or something else.
mos.SOURCES = mos.by_opcode({
  a = "81 83 85 87 8D 8F 91 92 93 95 97 99 9D 9F", x = "86 8E 96", y = "84 8C 94", zero = "64 74 9C 9E",
  modified = "04 0C 14 1C 06 0E 16 1E 26 2E 36 3E 46 4E 56 5E 66 6E 76 7E C6 CE D6 DE E6 EE F6 FE 44 54",
})

-- Each opcode's operand: none (i), a byte (b), a word (w), as wide as A (m) or the indexes (x), on the stack (s),
-- direct (d), a direct pointer (p), absolute (a), long (l), or a near (r) or far (R) branch.
local OPERANDS = ([[
  bpbsdddpimiiaaal rppsdddpiaiiaaal aplsdddpimiiaaal rppsdddpiaiiaaal
  ipbswddpimiiaaal rppswddpiaiilaal ipwsdddpimiiaaal rppsdddpiaiiaaal
  rpRsdddpimiiaaal rppsdddpiaiiaaal xpxsdddpimiiaaal rppsdddpiaiiaaal
  xpbsdddpimiiaaal rppspddpiaiiaaal xpbsdddpimiiaaal rppswddpiaiiaaal]]):gsub("%s", "")
local SIZES = { i = 1, b = 2, s = 2, d = 2, p = 2, r = 2, w = 3, a = 3, R = 3, l = 4 }
local FLOWS = mos.by_opcode({ call = "20 22", jump = "4C 5C", indirect = "6C 7C DC FC", ["return"] = "40 60 6B",
  trap = "00 02", illegal = "DB", sets_stack = "1B 9A" })
-- What a push or a pull moves, if that is the same in each mode; or else the register whose width it has.
local PUSHES = mos.by_opcode({ ["1"] = "08 4B 8B", ["2"] = "0B 62 D4 F4", m = "48", x = "5A DA" })
local PULLS = mos.by_opcode({ ["1"] = "28 AB", ["2"] = "2B", m = "68", x = "7A FA" })
local JSL, RTI, RTL, BRA, BRL, JSR_INDIRECT = 0x22, 0x40, 0x6B, 0x80, 0x82, 0xFC

---@param bytes string
---@param pc integer
---@param wide {m: boolean?, x: boolean?}
---@return Step
function mos.decode(bytes, pc, wide)
  local opcode = bytes:byte()
  local form, flow, bank = OPERANDS:sub(opcode + 1, opcode + 1), FLOWS[opcode], pc & 0xFF0000
  local step = { size = SIZES[form] or wide[form] and 3 or 2 }
  local value = step.size > 1 and string.unpack("<I" .. step.size - 1, bytes .. "\0\0\0", 2) or 0
  local moved = PUSHES[opcode] or PULLS[opcode]
  if moved then step.stack = (tonumber(moved) or wide[moved] and 2 or 1) * (PULLS[opcode] and 1 or -1) end
  if form == "r" or form == "R" then
    local distance = string.unpack("<i" .. step.size - 1, bytes .. "\0\0", 2)
    step.kind, step.target = "jump", bank | pc + step.size + distance & 0xFFFF
    step.conditional = opcode ~= BRA and opcode ~= BRL
  elseif flow == "call" or flow == "jump" then
    step.kind, step.target = flow, form == "l" and value or bank | value
  elseif flow == "return" then
    step.kind, step.interrupt, step.link = flow, opcode == RTI, opcode == RTL and 3 or 2
  elseif flow == "sets_stack" then
    step.stack = false
  elseif flow == "indirect" then
    step.kind = opcode == JSR_INDIRECT and "call" or "jump"
  else
    step.kind = flow
  end
  if step.kind == "call" then step.link = opcode == JSL and 3 or 2 end
  if not step.target and form:find("[dpal]") then
    step.operand, step.short = value, form ~= "l"
    step.use = form ~= "p" and mos.SOURCES[opcode] and "write" or "read"
  end
  return step
end

return mos
