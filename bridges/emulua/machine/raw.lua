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

local BLOCK = 64

---Write the bytes that differ.
---@param region Region
---@param offset integer
---@param new string
---@param write? fun(region: Region, offset: integer, data: string)
function raw.write_changes(region, offset, new, write)
  local old = raw.read(region, offset, #new)
  for start = 1, old ~= new and #new or 0, BLOCK do
    local first, last = start, math.min(start + BLOCK - 1, #new)
    if old:sub(first, last) ~= new:sub(first, last) then
      while old:byte(first) == new:byte(first) do first = first + 1 end
      while old:byte(last) == new:byte(last) do last = last - 1 end;
      (write or raw.write)(region, offset + first - 1, new:sub(first, last))
    end
  end
end

return raw
