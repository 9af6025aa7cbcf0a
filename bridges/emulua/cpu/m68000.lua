-- The 68000 of the Genesis.

local MOVES = { 1, 4, 2 }

---@param instruction Instruction
---@return integer
local function width(instruction)
  local opcode = string.unpack(">I2", instruction.bytes .. "\0\0")
  local line, size = opcode >> 12, opcode >> 6 & 3
  if MOVES[line] then return MOVES[line] end
  if opcode & 0xFB80 == 0x4880 then return size == 3 and 4 or 2 end -- movem
  if line == 6 or opcode >> 8 == 0x4E or opcode & 0xFFC0 == 0x4840 then return 4 end -- bsr, jsr, link, pea
  if line == 0 and (opcode & 0x100 ~= 0 or opcode >> 8 == 8) then return 1 end -- Operations on one bit
  if size < 3 then return 1 << size end
  if line == 5 or opcode >> 8 == 0x4A then return 1 end -- scc, tas
  return (line == 9 or line == 11 or line == 13) and opcode & 0x100 ~= 0 and 4 or 2
end

---@type Cpu
return {
  order = ">",
  longest = 10,
  aligns = 2,
  modes = { ["68000"] = { capstone = { "M68K", "M68K_000", "BIG_ENDIAN" }, unit = 2 } },
  width = width,
}
