-- Turns what a snippet calls a place (an address, a symbol, a region) into a checked span of memory.

local import = ...
local host = import("base.host")
local interrupts = import("base.interrupts")
local limits = import("base.limits")
local battery = import("machine.battery")
local tasks = import("runtime.tasks")
local timeline = import("runtime.timeline")
local workspace = import("runtime.workspace")
local systems = import("machine.systems")
local check = import("values.check")

interrupts.allow()

---@class Place
---@field address? integer on the bus
---@field region? string where it truly lies, whichever bank is mapped
---@field offset? integer

local address = {}

---@return System
function address.system()
  return systems[host.game().system]
end

---@param name any
---@return Region
function address.region(name)
  local regions = host.game().regions
  if not regions[name] then battery.look() end -- The game may just have shown its save memory.
  return check.choice(name, "region", regions)
end

---@param name string a symbol, perhaps with `+n` after it
---@return Place
function address.symbol(name)
  local base, extra = name:match("^(.*)%+(%w+)$")
  local symbol, plus = workspace.symbols[name], 0
  if not symbol and tonumber(extra) then symbol, plus = workspace.symbols[base], tonumber(extra) end
  if not symbol then
    error(("unknown symbol %s; %s"):format(check.show(name), next(workspace.symbols)
      and "mcp.symbols() lists those loaded" or "write an address as a number (0xC0A2), or load mcp.symbols(file)"), 0)
  end
  return { address = symbol.address and symbol.address + plus, region = symbol.region,
    offset = symbol.offset and symbol.offset + plus }
end

---Where each of one game's regions shows on the bus.
---@type {by_handle?: table, [integer]: {region: Region, base: integer, stop: integer}}
local windows = {}

---The region and offset that a bus address always means, if it is RAM with a fixed place.
---@param bus_address integer
---@return Region? region
---@return integer? offset
function address.behind(bus_address)
  local game, system = host.game(), address.system()
  if windows.by_handle ~= game.by_handle then -- That is made anew whenever the regions change.
    windows = { by_handle = game.by_handle }
    for name, base in pairs(system.bases) do
      local region = game.regions[name]
      local size = region and math.min(region.size, system.window and system.window[name] or region.size)
      windows[#windows + 1] = size and { region = region, base = base, stop = base + size }
    end
  end
  bus_address = system.canonical(bus_address)
  for index = 1, #windows do
    local window = windows[index]
    if bus_address >= window.base and bus_address < window.stop then return window.region, bus_address - window.base end
  end
end

---Where an offset shows on the bus, and in which bank if that is switched.
---@param name string a region
---@param offset integer
---@return integer? address
---@return integer? bank
function address.on_bus(name, offset)
  local system = address.system()
  local base, window = system.bases[name], system.window and system.window[name]
  if not base then return nil end
  if not window or host.game().regions[name].size <= window then return base + offset end
  if name ~= "wram" then return base + offset % window, offset // window end
  -- The Game Boy Color switches only the upper half.
  if offset < 0x1000 then return base + offset end
  return base + 0x1000 + offset % 0x1000, offset // 0x1000
end

---@param place any a number or a symbol
---@return integer
function address.bus(place)
  if type(place) ~= "string" then
    local bus = host.game().bus
    return check.integer(place, "the address", 0, bus and bus.size - 1)
  end
  return address.symbol(place).address
    or error(("%s has no fixed address on the bus"):format(check.show(place)), 0)
end

---@param place any a number or a symbol
---@param length integer
---@param name? any a region; the bus when left out
---@return Region
---@return integer offset
function address.locate(place, length, name)
  local game = host.game()
  local region = name ~= nil and address.region(name) or game.bus
  if type(place) == "string" then
    local symbol = address.symbol(place)
    local home, offset = game.regions[symbol.region], symbol.offset
    if not home and name ~= nil then home, offset = address.behind(symbol.address) end
    if name ~= nil and home ~= region then error(("%s is not in %s"):format(check.show(place), name), 0) end
    region, place = home or region, home and offset or address.bus(place)
  end
  place = check.integer(place, "the address", 0)
  if not region then
    local behind, offset = address.behind(place)
    region, place = behind or error(("this core shows no CPU bus at 0x%X; name a region from mcp.regions()")
      :format(place), 0), offset
  end
  if length > limits.read_bytes or place > region.size - length then
    error(("0x%X%s is out of range: %s runs from 0 to 0x%X"):format(place,
      length > 1 and (" + %d bytes"):format(length) or "", region.name or "the bus", region.size - 1), 0)
  end
  return region, place
end

local PIECE = 256 * 1024

---@param region Region
---@param offset integer
---@param length integer
---@return string
function address.read(region, offset, length)
  if length <= PIECE then return tasks.on_host(host.adapter.read, region.handle, offset, length) end
  local pieces = {}
  for at = 0, length - 1, PIECE do
    pieces[#pieces + 1] = address.read(region, offset + at, math.min(PIECE, length - at))
    tasks.check_soon()
  end
  return table.concat(pieces)
end

---@param region Region
---@param offset integer
---@param data string
function address.write(region, offset, data)
  timeline.edited()
  tasks.on_host(host.adapter.write, region.handle, offset, data)
end

return address
