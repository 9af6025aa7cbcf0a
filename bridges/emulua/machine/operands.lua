-- The name of the place that an instruction names.

local import = ...
local host = import("base.host")
local interrupts = import("base.interrupts")
local map = import("machine.map")
local raw = import("machine.raw")
local symbols = import("machine.symbols")

interrupts.allow()

local operands = {}

-- A byte so far past a variable's name is taken for a part of it.
local WIDEST = 3

---The bus address that an operand means. Where the registers are not known, they are taken to be as is usual.
---@param step Step
---@param pc integer
---@param registers? table<string, integer>
---@return integer?
function operands.address(step, pc, registers)
  if not (step.short and host.game().console.long_addresses) then return step.target or step.operand end
  registers = registers or {}
  if step.size == 2 then return (registers.d or 0) + step.operand & 0xFFFF end
  return (registers.db or step.operand >= 0x8000 and pc >> 16 or 0) << 16 | step.operand
end

---The memory that an address means to an instruction.
---@param address integer
---@param at Place the instruction's
---@return Region? region
---@return integer? offset
---@return boolean? switched that is only the bank which is there just now
function operands.behind(address, at)
  local region, offset, _, area = map.behind(address)
  if not (area and area.bank and offset and region.size > area.size) then return region, offset end
  local stays = host.game().console.stays
  if at.region == region and at.address // area.bank == address // area.bank then
    return region, select(2, map.behind(at.address)) == at.offset and offset or at.offset + address - at.address
  end
  return region, offset, not (stays and region.is_rom and stays(address, offset, region.size))
end

---@param step Step
---@param at Place
---@return integer? constant that it loads
function operands.literal(step, at)
  local offset = step.literal and at.region and at.offset + step.literal - at.address
  if not offset or offset < 0 or offset + 4 > at.region.size then return nil end
  return (string.unpack("<I4", raw.read(at.region, offset, 4)))
end

---@param instruction Instruction one with registers is running, so the banks are its own
---@param at Place
---@return string? name with "?" if its bank is a guess, and with "=" if it stands for a constant in memory
function operands.name(instruction, at)
  local cpu = host.game().console.cpu
  local step = cpu.decode and instruction.bytes ~= "" and cpu.decode(instruction.bytes, at.address, instruction.mode)
  local constant = step and operands.literal(step, at)
  local address = constant or step and operands.address(step, at.address, instruction.registers)
  -- Small numbers and -1 are seldom pointers.
  if not address or (constant or step.use == "pointer") and (address < 0x100 or address == 0xFFFF) then return nil end
  local region, offset, switched = operands.behind(address, at)
  if step.use == "write" and region and region.is_rom then return nil end -- That is meant for the mapper.
  if switched and not instruction.registers then
    local name = symbols.in_any_bank(address)
    return name and name .. "?"
  end
  local name, distance = symbols.label(address, region, offset), 0
  if not (name or step.target) then name, distance = symbols.near(address, region, offset) end
  local is_part = name and distance <= (region and region.is_rom and (constant and 1 or 0) or WIDEST)
  return is_part and (constant and "=" or "") .. name or nil
end

---@param code string an instruction, with a number as its last operand
---@param name string
---@return string
function operands.put(code, name)
  local before, after = code:match(name:find("^=") and "^(.*)%[0x%x+%](.*)$" or "^(.*)%$%x+(.-)$")
  if not before then before, after = code:match("^(.*)0x%x+(.-)$") end
  return before and before .. name .. after or code
end

return operands
