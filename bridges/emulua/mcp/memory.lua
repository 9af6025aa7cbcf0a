-- `mcp`: reading and writing memory, and the CPU's registers.

local import = ...
local host = import("base.host")
local interrupts = import("base.interrupts")
local text = import("base.text")
local access = import("machine.access")
local battery = import("machine.battery")
local capabilities = import("machine.capabilities")
local map = import("machine.map")
local places = import("machine.places")
local raw = import("machine.raw")
local writes = import("machine.writes")
local data = import("mcp.memory.data")
local changes = import("runtime.changes")
local tasks = import("runtime.tasks")
local timeline = import("runtime.timeline")
local check = import("values.check")
local marks = import("values.marks")
local types = import("values.types")

interrupts.allow()

local memory = {}

local HEXDUMP_BYTES = 1024 * 1024

---@param where any
---@param type_name? string
---@param region_name? string
---@return integer
function memory.read(where, type_name, region_name)
  local kind = types.get(type_name)
  local region, offset = access.direct(where, kind.size, region_name)
  local bytes = region and raw.read(region, offset, kind.size)
    or access.read(places.of(where, kind.size, region_name), kind.size)
  return types.decode(kind, bytes) or error(("%s is not binary-coded decimal"):format(text.quote(bytes, true)), 0)
end

---@param where any
---@param value integer|string|integer[]
---@param type_name? string
---@param region_name? string
function memory.write(where, value, type_name, region_name)
  local bytes = data.bytes_of(value, type_name)
  local region, offset = access.direct(where, #bytes, region_name)
  if region and region.is_work then return writes.put(region, offset, bytes) end
  local place = places.of(where, #bytes, region_name)
  if bytes ~= "" then access.write(place, bytes) end
end

---@param where any
---@param length? integer to the end of the region, if one is named
---@param region_name? string
---@return string
function memory.bytes(where, length, region_name)
  local place = length == nil and places.of(where, 0, region_name)
  if place and place.region and (region_name or not place.address) then length = place.region.size - place.offset end
  length = check.integer(length, "the length", 0)
  place = places.of(where, length, region_name)
  return marks.as_binary(length > 0 and access.read(place, length) or "")
end

---@param where any
---@param length? integer
---@param region_name? string
---@return string
function memory.hexdump(where, length, region_name)
  local place = places.of(where, 0, region_name)
  length = check.integer(length or math.min(64, places.room(place)), "the length", 0, HEXDUMP_BYTES)
  local bytes = memory.bytes(where, length, region_name)
  local start = region_name == nil and place.address or place.offset
  local rows, digits = {}, math.max(4, #("%X"):format(start + math.max(#bytes - 1, 0)))
  local layout = "%0" .. digits .. "X  %-48s %s"
  for at = 0, #bytes - 1, 16 do
    local row = bytes:sub(at + 1, at + 16)
    rows[#rows + 1] = layout:format(start + at, text.hex(row), (row:gsub("[^ -~]", ".")))
  end
  return table.concat(rows, "\n")
end

---@param digits string
---@return string
function memory.hex(digits)
  local bare = data.bare_digits(check.type(digits, "the digits", "string"))
  if #bare % 2 == 1 or bare:find("%X") or (" " .. digits .. " "):find("[%s,$xX]%x[%s,]") then
    error(('mcp.hex takes pairs of hex digits, like "A9 00", not %s'):format(check.show(digits)), 0)
  end
  return marks.as_binary((bare:gsub("..", function(pair) return string.char(tonumber(pair, 16)) end)))
end

---@return {name: string, size: integer, base?: integer}[]
function memory.regions()
  battery.look() -- The game may just have shown its save memory.
  local list, regions = {}, host.game().regions
  for index, name in ipairs(text.sorted_keys(regions)) do
    local base, bank = map.address_of(regions[name], 0)
    base = not (regions[name].is_rom and (bank or host.game().console.rom_bank)) and base or nil
    list[index] = places.attach({ name = name, size = regions[name].size, base = base },
      { region = regions[name], offset = 0 })
  end
  return list
end

---@param values table
local function set_registers(values)
  changes.before(true)
  local adapter, before = host.adapter, tasks.on_host(host.adapter.registers)
  local wanted = {}
  for name, value in next, check.type(values, "the registers", "table") do
    check.choice(name, "register", before)
    wanted[name:lower()] = check.integer(value, name, 0, 0xFFFFFFFF)
  end
  battery.protect()
  timeline.edited()
  local function set()
    for name, value in pairs(adapter.set_register and wanted or {}) do adapter.set_register(name, value) end
    local after, refused = adapter.registers(), nil
    for name, value in pairs(wanted) do refused = refused or after[name] ~= value and name end
    if not refused then return end
    for name in pairs(adapter.set_register and wanted or {}) do adapter.set_register(name, before[name]) end
    error(("%s is too narrow for 0x%X, or %s lets no script set it; no register was changed")
      :format(refused, wanted[refused], adapter.name), 0)
  end
  changes.edit(function() tasks.atomic(tasks.on_host, set) end)
end

---@param values? table<string, integer> those to set
---@return table<string, integer>
function memory.registers(values)
  capabilities.require("registers")
  if values ~= nil then set_registers(values) end
  return marks.as_hex(tasks.on_host(host.adapter.registers))
end

return memory
