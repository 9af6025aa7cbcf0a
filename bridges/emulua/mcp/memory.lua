-- `mcp`: reading and writing memory, and the CPU's registers.

local import = ...
local host = import("base.host")
local interrupts = import("base.interrupts")
local text = import("base.text")
local address = import("machine.address")
local battery = import("machine.battery")
local writes = import("machine.writes")
local tasks = import("runtime.tasks")
local check = import("values.check")
local marks = import("values.marks")
local types = import("values.types")

interrupts.allow()

local memory = {}

local HEXDUMP_BYTES = 1024 * 1024

---@param place integer|string
---@param type_name? string
---@param region_name? string
---@return integer
function memory.read(place, type_name, region_name)
  local kind = types.get(type_name)
  local region, offset = address.locate(place, kind.size, region_name)
  local data = address.read(region, offset, kind.size)
  return types.decode(kind, data) or error(("%s is not binary-coded decimal"):format(text.quote(data, true)), 0)
end

---@param place integer|string
---@param value integer|string|integer[]
---@param type_name? string
---@param region_name? string
function memory.write(place, value, type_name, region_name)
  local data = types.bytes_of(value, type_name)
  local region, offset = address.locate(place, #data, region_name)
  -- On the bus, a write to the program's ROM may be meant for the mapper.
  if region.name == "rom" or not region.name and address.system().is_rom(offset) then
    error(("0x%X is in ROM: change it with mcp.patch"):format(offset), 0)
  end
  if data ~= "" then writes.put(region, offset, data) end
end

---@param place integer|string
---@param length? integer to the end of the region, if one is named
---@param region_name? string
---@return string
function memory.bytes(place, length, region_name)
  if length == nil and region_name ~= nil then
    local region, offset = address.locate(place, 0, region_name)
    length = region.size - offset
  end
  length = check.integer(length, "the length", 0)
  local region, offset = address.locate(place, length, region_name)
  return marks.as_binary(length > 0 and address.read(region, offset, length) or "")
end

---@param place integer|string
---@param length? integer
---@param region_name? string
---@return string
function memory.hexdump(place, length, region_name)
  local data = memory.bytes(place, check.integer(length or 64, "the length", 0, HEXDUMP_BYTES), region_name)
  local start = region_name == nil and type(place) == "string" and address.symbol(place).address
    or select(2, address.locate(place, 0, region_name))
  local rows, digits = {}, math.max(4, #("%X"):format(start + math.max(#data - 1, 0)))
  local layout = "%0" .. digits .. "X  %-48s %s"
  for at = 0, #data - 1, 16 do
    local row = data:sub(at + 1, at + 16)
    rows[#rows + 1] = layout:format(start + at, ("%02X "):rep(#row):format(row:byte(1, -1)),
      (row:gsub("[^ -~]", ".")))
  end
  return table.concat(rows, "\n")
end

---@return {name: string, size: integer, base?: integer}[]
function memory.regions()
  local list, regions = {}, host.game().regions
  battery.look() -- The game may just have shown its save memory.
  for index, name in ipairs(text.sorted_keys(regions)) do
    list[index] = { name = name, size = regions[name].size, base = address.system().bases[name] }
  end
  return list
end

---@return table<string, integer>
function memory.registers()
  host.require("registers")
  return marks.as_hex(tasks.on_host(host.adapter.registers))
end

return memory
