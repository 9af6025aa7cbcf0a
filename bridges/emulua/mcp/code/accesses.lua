-- Gathers the accesses to one place or range, by the instruction that made them and its first callers.

local import = ...
local host = import("base.host")
local interrupts = import("base.interrupts")
local code = import("machine.code")
local Sites = import("machine.flow.sites")
local map = import("machine.map")
local symbols = import("machine.symbols")
local hits = import("mcp.code.hits")
local Values = import("mcp.code.values")

interrupts.allow()

---What one instruction or transfer did.
---@class Touch
---@field row table
---@field address integer
---@field at integer how far into the range its value lies
---@field size integer
---@field source? integer
---@field old? integer
---@field new? integer or what it read

---@class Accesses
---@field rows table[]
---@field instructions table<table, Instruction> by row
---@field dropped integer accesses for whose instructions there was no room
---@field transfer? Transfer one that can write to the place
---@field note? string what could not be seen
---@field latest? Touch the last one that is over
---@field each? boolean each of those needs its old value
---@field pick? fun(): boolean asked for each access: it gets a row of its own, or else none
---@field private last? Touch
---@field private serial? integer of that
---@field kind "read"|"write"
---@field length integer
---@field private is_range boolean
---@field private values Values
---@field private sites Sites
---@field private by_key table<string, table>
---@field private starts table<table, integer> by row, its first `at`
---@field private running? integer the address of the instruction that is under way
---@field open? Touch its own, while its value is not known
---@field private starter? integer the instruction that started the last transfer
---@field private after_transfer integer for so many instructions, accesses belong to a transfer that has its row
local Accesses = {}
Accesses.__index = Accesses

local MOST_ROWS = 256

---@param kind "read"|"write"
---@param place Place
---@param length integer
---@param number? NumberType nil for a range
---@return Accesses
function Accesses.new(kind, place, length, number)
  return setmetatable({ kind = kind, length = length, is_range = not number, sites = Sites.new(),
    values = Values.new(kind, place, length, number), rows = {}, instructions = {}, by_key = {}, starts = {},
    dropped = 0, after_transfer = 0 }, Accesses)
end

---@private
---@param touch Touch
---@param value? integer
function Accesses:settle(touch, value)
  touch.new, self.latest = value, touch
  if self.starts[touch.row] == touch.at then touch.row[self.kind == "write" and "new" or "value"] = value end
end

---Emulators differ on whether a hook comes before or after the write, so memory is read once the instruction is
---surely over.
function Accesses:close()
  local touch = self.open
  if not touch then return end
  self.open = nil
  self:settle(touch, self.values:after(touch.at, touch.size))
end

---@param pc integer
function Accesses:on_instruction(pc)
  if self.open then self:close() end
  self.running, self.after_transfer = pc, self.after_transfer - 1
  self.values:keep_up()
end

---@private
---@param pc? integer nil for a DMA that no instruction is known to have started
---@param address integer
---@param source? integer|false of a DMA; false if that is unseen
---@param done? boolean
---@return table row
function Accesses:count(pc, address, source, done)
  if self.pick and not self.pick() then return { address = address } end
  local key = pc and self.sites:key(pc, done) or ""
  if source ~= nil then key = key .. " DMA " .. ((source or 0) >> 8) end
  local row = not self.pick and self.by_key[key]
  if not row and #self.rows >= MOST_ROWS and not self.each then
    self.dropped = self.dropped + 1
    return { address = address }
  elseif not row then
    local registers = pc and host.adapter.registers()
    row = pc and code.hit(pc, code.mode(registers)) or {}
    if pc then
      registers.pc = pc
      self.instructions[row] = code.running(pc, registers)
      hits.complete(row, self.sites:frames(pc, registers, done), registers)
    end
    row.count, row.address, row.source, row.dma = 0, address, source or nil, source ~= nil and "DMA" or nil
    row.name = self.is_range and symbols.near(address, map.behind(address)) or nil
    self.by_key[key], self.rows[#self.rows + 1] = row, row
  end
  row.count = row.count + 1
  return row
end

---@private
---@param row table
---@param first integer
---@param last integer
function Accesses:spread(row, first, last)
  if not self.is_range then return end
  if first < (row.first or row.address) then row.first = first end
  if last > (row.last or row.address) then row.last = last end
end

---@param pc integer
---@return Instruction
local function instruction_at(pc)
  local registers = host.adapter.registers()
  return { bytes = code.bytes_at(pc), registers = registers, mode = code.mode(registers) }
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
---@return integer?
local function stored(pc, used)
  return code.cpu().stored and code.cpu().stored(instruction_at(pc), used)
end

---@private
---@param pc? integer
---@param distance integer
---@param used integer
---@param width integer
---@param source? integer|false
---@param done? boolean
---@return Touch
function Accesses:touch(pc, distance, used, width, source, done)
  local skipped = math.max(-distance, 0)
  local at = self.is_range and distance + skipped or 0
  local row = self:count(pc, used + skipped, source and source + skipped, done)
  local touch = { row = row, address = used + skipped, source = source and source + skipped or nil, at = at,
    size = self.is_range and math.min(width - skipped, self.length - at, 4) or self.length }
  touch.old = self.kind == "write" and (self.each or not self.starts[row]) and self.values:before(at, touch.size) or nil
  if row.count and not self.starts[row] then self.starts[row], row.old = at, touch.old end
  return touch
end

---@param distance integer how far past the place the access begins
---@param used integer
---@param pc? integer
---@param value integer
---@param facts AccessFacts
function Accesses:on_exact_access(distance, used, pc, value, facts)
  local width, values = facts.width, self.values
  if distance >= self.length or distance + width <= 0 then return end
  values.early = true
  local again = facts.serial == self.serial
  local touch = again and self.last or self:touch(pc, distance, used, width, facts.source)
  self.last, self.serial = touch, facts.serial
  self:spread(touch.row, used + math.max(-distance, 0), used + math.min(width, self.length - distance) - 1)
  if distance < touch.at + touch.size and distance + width > touch.at then
    self:settle(touch, values:with(touch.at, touch.size, distance, width, value, again))
  end
end

---@param distance integer how far past the place the access begins
---@param used integer
---@param pc? integer
---@param done? boolean
---@param value? integer
---@param facts? AccessFacts
function Accesses:on_access(distance, used, pc, done, value, facts)
  if facts and facts.serial then return self:on_exact_access(distance, used, pc, value or 0, facts) end
  local values, told_pc, reading = self.values, pc ~= nil, self.kind == "read"
  pc = pc or self.running
  if not pc or distance >= self.length or distance + (facts and facts.width or 4) <= 0 then return end
  local own, width = self:judge(pc, used)
  width = facts and facts.width or width
  if distance + width <= 0 then return end
  -- An emulator that is stepped reports only an instruction's own reads, and when its registers have changed.
  own = own or done == true and reading
  if self.after_transfer > 0 and (not own or pc == self.starter or reading and not code.cpu().may_read) then return end
  if told_pc then self:close() end
  values.early = told_pc and not done
  if not own and not reading then self.note = "a DMA wrote here; its source is unseen" end
  local source
  if not own then source = false end
  -- One instruction may touch the place twice.
  local touch = self.open or self:touch(own and pc or nil, distance, used, width, source, done)
  self:spread(touch.row, used + math.max(-distance, 0), used + math.min(width, self.length - distance) - 1)
  value = value or own and not reading and (values.early or not values.in_memory) and stored(pc, used) or nil
  if values.early and value and not reading then
    return self:settle(touch, values:with(touch.at, touch.size, distance, width, value))
  end
  self.open = touch
  values:moving(distance, width, value)
  if done or told_pc and reading then self:close() end
end

---A register of a transfer is being written.
---@param watch TransferWatch
---@param address integer its usual one
---@param used integer
---@param pc? integer
---@param done? boolean
---@param value? integer
---@param facts? AccessFacts
function Accesses:on_register(watch, address, used, pc, done, value, facts)
  pc = pc or self.running
  if not pc then return end
  local transfer, cpu = watch.transfer, code.cpu()
  local width = facts and facts.width or cpu.width and cpu.width(instruction_at(pc)) or 1
  watch:on_write(address, width, value or not (done and host.game().bus.shows_written) and stored(pc, used) or nil)
  if transfer.register < address or transfer.register >= address + width then return end
  local found = watch:on_start()
  if found == nil then
    self.note = ("%s was started meanwhile, and where it reads and writes is unseen here"):format(transfer.name)
  end
  if not found then return end
  self:close()
  local row = self:count(pc, found.address, found.source, done)
  self:spread(row, found.address, found.last)
  row.dma, self.latest = transfer.name, { row = row, address = found.address, source = found.source }
  self.starter, self.after_transfer = pc, transfer.instructions or 2
end

return Accesses
