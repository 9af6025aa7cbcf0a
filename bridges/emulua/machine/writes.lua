-- What comes with every write to the game's memory, through `mcp` or the native API: battery memory is
-- copied first, the history hears of it, and a change to ROM is recorded as a patch.

local import = ...
local host = import("base.host")
local battery = import("machine.battery")
local map = import("machine.map")
local patches = import("machine.patches")
local raw = import("machine.raw")
local changes = import("runtime.changes")
local timeline = import("runtime.timeline")

local writes = {}

---Have `write` change some pieces of memory. It may be called again, to repeat the past.
---@param pieces Piece[] one without a region or an address is neither ROM nor kept by a battery
---@param write function
---@param bytes? integer what it keeps alive
function writes.across(pieces, write, bytes)
  changes.before(true)
  local saved = false
  local function whole() changes.edit(write, pieces, bytes) end
  for _, piece in ipairs(pieces) do
    local memory, inner = piece.region, whole
    saved = saved or (memory and memory.battery or piece.address and not memory)
    local start = math.max(piece.offset or 0, 0)
    local size = memory and memory.is_rom and math.min(piece.offset + piece.length, memory.size) - start or 0
    whole = size > 0 and function() patches.around(memory, start, size, inner) end or inner
  end
  battery.protect(saved and "write" or nil)
  timeline.edited()
  whole()
end

---Likewise, for one span.
---@param region? Region nil for memory that is neither ROM nor kept by a battery
---@param offset integer
---@param length integer
---@param write function
---@param bytes? integer
function writes.around(region, offset, length, write, bytes)
  local bus, pieces = host.game().bus, { { region = region, offset = offset, length = length } }
  if region and bus and region.handle == bus.handle then
    changes.before(true) -- The banks may be others by the next instruction.
    pieces = map.pieces(math.max(offset, 0), math.min(offset + length, region.size) - math.max(offset, 0))
  end
  writes.across(pieces, write, bytes)
end

---@param region Region
---@param offset integer
---@param data string
---@return Patch? patch for ROM
function writes.put(region, offset, data)
  changes.before(true)
  if not region.is_rom then changes.replacing(region, offset, #data) end
  if not region.name then
    return writes.around(region, offset, #data, function() raw.write(region, offset, data) end, #data)
  end
  battery.protect(region.battery and "write" or nil)
  if region.is_rom then return patches.apply(region, offset, data) end
  if not changes.recording then return raw.write(region, offset, data) end
  changes.edit(function() raw.write(region, offset, data) end,
    { { region = region, offset = offset, length = #data } }, #data)
end

return writes
