-- What comes with every write to the game's memory, through `mcp` or the native API: battery memory is
-- copied first, and a change to ROM is recorded as a patch.

local import = ...
local host = import("base.host")
local address = import("machine.address")
local battery = import("machine.battery")
local code = import("machine.code")
local patches = import("machine.patches")
local timeline = import("runtime.timeline")

local writes = {}

-- No console maps its ROM in smaller pieces.
local PAGE = 0x400

---The spans of ROM that a span of the bus shows.
---@param offset integer
---@param length integer
---@return {offset: integer, length: integer}[]
local function rom_behind(offset, length)
  local spans, stop = {}, math.min(offset + length, host.game().bus.size)
  while offset < stop do
    local size, start, last = math.min(PAGE - offset % PAGE, stop - offset), code.rom_offset(offset), spans[#spans]
    if start and last and last.offset + last.length == start then
      last.length = last.length + size
    elseif start then
      spans[#spans + 1] = { offset = start, length = size }
    end
    offset = offset + size
  end
  return spans
end

---Have `write` change a span of memory.
---@param region? Region nil for memory that is neither ROM nor kept by a battery
---@param offset integer
---@param length integer
---@param write function
function writes.around(region, offset, length, write)
  local game, spans = host.game(), nil
  local rom, saved = game.regions.rom, region and region.battery
  if region and region.is_rom then
    rom, spans = region, { { offset = offset, length = length } }
  elseif region and region == game.bus then
    local first = address.behind(offset)
    if length > 1 and address.behind(offset + length - 1) ~= first then first = nil end
    spans = (not first or first.is_rom) and offset >= 0 and rom_behind(offset, length) or nil
    saved = not first or first.battery
  end
  battery.protect(saved and "write" or nil)
  timeline.edited()
  for _, span in ipairs(spans or {}) do
    local inner, start = write, math.max(span.offset, 0)
    local size = math.min(span.offset + span.length, rom.size) - start
    write = size > 0 and function() patches.around(rom, start, size, inner) end or inner
  end
  write()
end

---@param region Region
---@param offset integer
---@param data string
function writes.put(region, offset, data)
  if not region.is_rom then
    return writes.around(region, offset, #data, function() address.write(region, offset, data) end)
  end
  battery.protect()
  return patches.apply(region, offset, data)
end

return writes
