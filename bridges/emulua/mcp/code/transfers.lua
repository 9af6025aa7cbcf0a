-- Sees a DMA coming, from the writes to the registers that set it up and start it.

local import = ...
local host = import("base.host")
local interrupts = import("base.interrupts")
local areas = import("machine.areas")
local raw = import("machine.raw")

interrupts.allow()

---Follows one kind of transfer, for the sake of one range.
---@class TransferWatch
---@field transfer Transfer
---@field private kind "read"|"write"
---@field private target Target
---@field private distance fun(address: integer): integer?
---@field private written table<integer, integer> bytes, by register
local TransferWatch = {}
TransferWatch.__index = TransferWatch

---@param kind "read"|"write"
---@param target Target
---@param distance fun(address: integer): integer?
---@return TransferWatch[] for those that can reach it, and that the emulator does not name itself
function TransferWatch.all(kind, target, distance)
  local console, list = host.game().console, {}
  for _, transfer in ipairs(not (console.dma_anywhere and host.adapter.names_dma) and console.transfers or {}) do
    local reaches = kind == "read"
    for _, alias in ipairs(target.addresses) do
      reaches = reaches or alias <= transfer.last and alias + target.length > transfer.first
    end
    list[#list + 1] = reaches and setmetatable({ transfer = transfer, kind = kind, target = target,
      distance = distance, written = {} }, TransferWatch) or nil
  end
  return list
end

---@return integer[][] the first address and the length of each run of its registers
function TransferWatch:spans()
  local register, spans = self.transfer.register, {}
  for index, span in ipairs(self.transfer.setup or {}) do spans[index] = { span[1], span[2] } end
  if spans[1] and spans[1][1] + spans[1][2] == register then
    spans[1][2] = spans[1][2] + 1
  else
    spans[#spans + 1] = { register, 1 }
  end
  return spans
end

---@param address integer
---@param width integer
---@param value? integer
function TransferWatch:on_write(address, width, value)
  for byte = 0, width - 1 do self.written[address + byte] = value and value >> 8 * byte & 0xFF end
end

---@private
---@param address integer
---@param size integer
---@return integer?
function TransferWatch:register(address, size)
  local bus, value = host.game().bus, 0
  for at = address + size - 1, address, -1 do
    local byte = self.written[at] or bus.shows_written and raw.read(bus, at, 1):byte()
    if not byte then return nil end
    value = value << 8 | byte
  end
  return value
end

---@param start integer
---@param step? integer
---@param copy Copy
---@return integer first
---@return integer last
local function extent(start, step, copy)
  local unit = copy.unit or 1
  if step == 0 then return start, start + unit - 1 end
  return step == -1 and start - copy.length + unit or start, start + (step == -1 and unit or copy.length) - 1
end

---Call when its register has been written.
---@return {address: integer, last: integer, source: integer}|false|nil false if it goes elsewhere; nil if unseen
function TransferWatch:on_start()
  local transfer, target = self.transfer, self.target
  local probe = setmetatable({ written = function(...) return self:register(...) end }, { __index = areas.probe() })
  local value = self:register(transfer.register, 1)
  local copies = value and transfer.copies(value, probe)
  if transfer.advances then self.written = {} end
  for _, copy in ipairs(copies or {}) do
    local start, step = copy.to, copy.to_step
    if self.kind == "read" then start, step = copy.from, copy.from_step end
    local first, last = extent(start, step, copy)
    for _, alias in ipairs(target.addresses) do
      local address = math.max(first, alias)
      -- Another bank may be there.
      if address <= last and address < alias + target.length and self.distance(address) == address - alias then
        return { address = address, last = math.min(last, alias + target.length - 1),
          source = copy.from + (address - start) * (step or 1) * (copy.from_step or 1) }
      end
    end
  end
  return copies and false
end

return TransferWatch
