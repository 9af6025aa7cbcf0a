-- What comes with every write to the game's memory, through `mcp` or the native API: battery memory is
-- copied first, and a change to ROM is recorded as a patch.

local import = ...
local host = import("base.host")
local battery = import("machine.battery")
local map = import("machine.map")
local patches = import("machine.patches")
local raw = import("machine.raw")
local timeline = import("runtime.timeline")

local writes = {}

---Have `write` change a span of memory.
---@param region? Region nil for memory that is neither ROM nor kept by a battery
---@param offset integer
---@param length integer
---@param write function
function writes.around(region, offset, length, write)
  local game = host.game()
  local pieces, saved = { { region = region, offset = offset, length = length } }, false
  if region and game.bus and region.handle == game.bus.handle then
    pieces = map.pieces(math.max(offset, 0), math.min(offset + length, region.size) - math.max(offset, 0))
  end
  for _, piece in ipairs(pieces) do
    local memory, inner = piece.region, write
    saved = saved or (memory and memory.battery or piece.address and not memory)
    local start = math.max(piece.offset or 0, 0)
    local size = memory and memory.is_rom and math.min(piece.offset + piece.length, memory.size) - start or 0
    write = size > 0 and function() patches.around(memory, start, size, inner) end or inner
  end
  battery.protect(saved and "write" or nil)
  timeline.edited()
  write()
end

---@param region Region
---@param offset integer
---@param data string
---@return Patch? patch for ROM
function writes.put(region, offset, data)
  if not region.name then
    return writes.around(region, offset, #data, function() raw.write(region, offset, data) end)
  end
  battery.protect(region.battery and "write" or nil)
  if region.is_rom then return patches.apply(region, offset, data) end
  raw.write(region, offset, data)
end

return writes
