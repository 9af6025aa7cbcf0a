-- Gathers the accesses to one place, by the instruction that made them.

local import = ...
local host = import("base.host")
local interrupts = import("base.interrupts")
local access = import("machine.access")
local areas = import("machine.areas")
local code = import("machine.code")
local places = import("machine.places")
local timeline = import("runtime.timeline")
local types = import("values.types")

interrupts.allow()

---@class Accesses
---@field rows table[]
---@field instructions table<table, Instruction> by row
---@field dropped integer accesses for whose instructions there was no room
---@field transfer? Transfer one that can write to the place
---@field note? string what could not be seen
---@field private kind "read"|"write"
---@field private place Place
---@field private number NumberType
---@field private in_memory boolean it reads back what was written; registers and ROM do not
---@field private by_key table<string, table>
---@field private known? integer the value before the instruction that is under way
---@field private edits? integer
---@field private frames? integer
---@field private running? integer that instruction's address
---@field private open? table its row
---@field private starter? integer the instruction that started the last transfer
---@field private moved table<integer, integer> the place's bytes that it has moved
---@field private after_transfer integer for so many instructions, accesses belong to a transfer that has its row
local Accesses = {}
Accesses.__index = Accesses

local MOST_ROWS = 256

---@param kind "read"|"write"
---@param place Place
---@param number NumberType
---@return Accesses
function Accesses.new(kind, place, number)
  local region = places.behind(place)
  local self = setmetatable({ kind = kind, place = place, number = number, rows = {}, instructions = {}, by_key = {},
    moved = {}, dropped = 0, after_transfer = 0, in_memory = region ~= nil and (kind == "read" or not region.is_rom)
      or not host.game().console.id }, Accesses)
  self:look()
  return self
end

---@private
function Accesses:look()
  local readable = self.in_memory or self.kind == "read"
  self.known = readable and types.decode(self.number, access.read(self.place, self.number.size)) or nil
  self.edits, self.frames = timeline.edits, timeline.frames
end

---Emulators differ on whether a hook comes before or after the write, so memory is read once the instruction is
---surely over.
function Accesses:close()
  if not self.open then return end
  self:look()
  local value, size = self.known, self.number.size
  if not self.in_memory and #self.moved == size then
    value = types.decode(self.number, string.char(table.unpack(self.moved, 1, size)))
  end
  self.open[self.kind == "write" and "new" or "value"], self.open, self.moved = value, nil, {}
end

---@param pc integer
function Accesses:on_instruction(pc)
  if self.open then self:close() end
  self.running, self.after_transfer = pc, self.after_transfer - 1
  if timeline.edits ~= self.edits or timeline.frames ~= self.frames then self:look() end
end

---@param pc integer
---@return Instruction
local function instruction_at(pc)
  local registers = host.adapter.registers()
  return { bytes = code.bytes_at(pc), registers = registers, mode = code.mode(registers) }
end

---@private
---@param key string
---@param make fun(): table
---@return table row
function Accesses:count(key, make)
  if not self.by_key[key] and #self.rows < MOST_ROWS then
    local row = make()
    row.count, row.old = 0, self.kind == "write" and self.known or nil
    self.by_key[key], self.rows[#self.rows + 1] = row, row
  end
  local row = self.by_key[key] or { count = 0 }
  row.count, self.dropped = row.count + 1, self.dropped + (self.by_key[key] and 0 or 1)
  return row
end

---@private
---@param pc integer
---@param mark? string sets the row apart from the instruction's own
---@return table row
function Accesses:count_instruction(pc, mark)
  -- Banks share addresses, so the code tells them apart.
  return self:count(pc .. (mark or "") .. code.bytes_at(pc), function()
    local instruction = instruction_at(pc)
    local row = code.hit(pc, instruction.mode)
    self.instructions[row] = instruction
    return row
  end)
end

---Whether an instruction could have made an access, and how many bytes it moves, is the same each time.
---@private
---@param pc integer
---@param used integer
---@return boolean own
---@return integer width
function Accesses:judge(pc, used)
  local cpu, key = code.cpu(), ("?%d:%d"):format(pc, used) .. code.bytes_at(pc)
  if not self.by_key[key] then
    local instruction = instruction_at(pc)
    local may = (self.transfer or host.game().console.dma_anywhere) and cpu["may_" .. self.kind]
    self.by_key[key] = { not may or may(instruction, used), cpu.width and cpu.width(instruction) or 1 }
  end
  return self.by_key[key][1], self.by_key[key][2]
end

---@param pc integer
---@param used integer
---@param told? integer
---@return integer?
local function value_written(pc, used, told)
  return told or code.cpu().stored and code.cpu().stored(instruction_at(pc), used)
end

---@param distance integer how far past the place the access begins
---@param used integer
---@param pc? integer
---@param done? boolean
---@param value? integer
function Accesses:on_access(distance, used, pc, done, value)
  local size, told_pc = self.number.size, pc ~= nil
  pc = pc or self.running
  if not pc or distance >= size or distance <= -4 then return end
  local own, width = self:judge(pc, used)
  if distance < 0 and not done and distance + width <= 0 then return end
  -- An emulator that is stepped reports only an instruction's own reads, and when its registers have changed.
  own = own or done == true and self.kind == "read"
  if self.after_transfer > 0 and (not own or pc == self.starter or self.kind == "read") then return end
  if told_pc then self:close() end
  if told_pc and not done then self:look() end
  -- One instruction may touch the place twice.
  self.open = self.open or own and self:count_instruction(pc) or self:count("dma", function()
    self.note = self.kind == "write" and "a DMA wrote here; its source is unseen" or nil
    return { dma = "DMA" }
  end)
  if not self.in_memory then
    value = self.kind == "write" and own and value_written(pc, used, value) or value
    for byte = math.max(-distance, 0), value and math.min(width, size - distance) - 1 or -1 do
      self.moved[distance + byte + 1] = value >> 8 * byte & 0xFF
    end
  end
  if done or told_pc and self.kind == "read" then self:close() end
end

---The register that starts a transfer has been written.
---@param transfer Transfer
---@param addresses integer[] the place's
---@param pc? integer
---@param value? integer
function Accesses:on_transfer(transfer, addresses, pc, value)
  pc = pc or self.running
  if not pc then return end
  value = value_written(pc, transfer.register, value)
  local ask, found = self.kind == "read" and transfer.reads or transfer.source, nil
  for _, address in ipairs(value and ask and addresses or {}) do
    found = ask(value, address, areas.probe())
    if found ~= false then break end
  end
  if found == false then return end
  if not found then
    self.note = ("%s was started meanwhile, and where it reads and writes is unseen here"):format(transfer.name)
    return
  end
  self:close()
  local source = found ~= true and found or nil
  local row = self:count_instruction(pc, transfer.name .. ((source or 0) >> 8))
  row.dma, row.source, row.old = transfer.name, row.source or source, nil
  self.starter, self.after_transfer = pc, transfer.instructions or 2
end

return Accesses
