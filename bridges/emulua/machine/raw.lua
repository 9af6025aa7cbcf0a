-- One region's bytes, with no check and no record.

local import = ...
local host = import("base.host")
local interrupts = import("base.interrupts")
local tasks = import("runtime.tasks")
local timeline = import("runtime.timeline")

interrupts.allow()

local raw = {}

local PIECE = 256 * 1024

---@param region Region
---@param offset integer
---@param length integer
---@return string
function raw.read(region, offset, length)
  if length <= PIECE then return tasks.on_host(host.adapter.read, region.handle, offset, length) end
  local pieces = {}
  for at = 0, length - 1, PIECE do
    pieces[#pieces + 1] = raw.read(region, offset + at, math.min(PIECE, length - at))
    tasks.check_soon()
  end
  return table.concat(pieces)
end

---@param region Region
---@param offset integer
---@param data string
function raw.write(region, offset, data)
  timeline.edited()
  tasks.on_host(host.adapter.write, region.handle, offset, data)
end

return raw
