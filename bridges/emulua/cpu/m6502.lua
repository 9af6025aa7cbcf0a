-- The 6502 of the NES and the Atari 2600.

---@param opcode integer
---@return string? register that it stores
local function source_of(opcode)
  local group, addressing = opcode & 3, opcode >> 2 & 7
  if opcode >> 5 ~= 4 then return nil end
  if group == 1 then return addressing ~= 2 and "a" or nil end
  return (addressing == 1 or addressing == 3 or addressing == 5) and (group == 2 and "x" or group == 0 and "y") or nil
end

local STACK_PAGE = 1

---@type Cpu
return {
  order = "<",
  longest = 3,
  modes = { ["6502"] = { decoder = "6502" } },
  may_write = function(instruction, address)
    local opcode = instruction.bytes:byte()
    if address >> 8 == STACK_PAGE then return true end -- An interrupt pushes in any instruction's name.
    -- Shifts, increments and their undocumented kin all have bit 1 set.
    local modifies = opcode & 2 ~= 0 and opcode >> 5 ~= 5 and (opcode & 4 ~= 0 or opcode & 1 ~= 0)
    return modifies or source_of(opcode) ~= nil
  end,
  stored = function(instruction)
    return instruction.registers[source_of(instruction.bytes:byte())]
  end,
}
