-- Labels as files for other tools, which `mcp.symbols` also reads back to the same places.

local import = ...
local host = import("base.host")
local interrupts = import("base.interrupts")
local hardware = import("consoles.index.hardware")
local map = import("machine.map")
local places = import("machine.places")
local loaded = import("machine.symbols.files")
local index = import("machine.symbols.index")

interrupts.allow()

---@class LabelFormat
---@field line fun(named: Named, seen: table): string? nil if it cannot say that place; `seen` is for `map.address_of`
---@field name string a pattern for the name in a line

local gsub, format = string.gsub, string.format

---@param named Named
---@param seen table
---@return integer? address
---@return integer? bank
local function on_bus(named, seen)
  local region, console = named.region, host.game().console
  if not region then return named.address end
  local address, bank = map.address_of(region, named.offset, seen)
  local unit = address and address <= 0xFFFF and region.is_rom and not console.long_addresses and console.rom_bank
  if not unit then return address, bank end
  -- A file does not state its banks' size, so each stays whole, even where a mapper switches halves of it.
  local start = map.address_of(region, named.offset - named.offset % unit, seen) or address
  return start - start % unit + named.offset % unit, named.offset // unit
end

---@type LabelFormat
local sym = { name = "^[%x:]+ (%S+)" }

function sym.line(named, seen)
  local address, bank = on_bus(named, seen)
  if not address then return nil end
  if host.game().console.long_addresses then
    address, bank = address & 0xFFFF, address >> 16
  else
    bank = bank or address <= 0xFFFF and 0 or nil
    local back = loaded.place_of({ name = named.name, address = address, bank = bank })
    if not (back and index.lies_at(back, index.position(named))) then return nil end
  end
  return format("%s %s%s", bank and format("%02X:%04X", bank, address) or format("%08X", address), named.name,
    named.note and " ; " .. gsub(named.note, "[\r\n]+", " ") or "")
end

---Mesen shows no labels in the others, so those go by their address.
local LABELLED = { rom = true, sram = true, ram = true, wram = true, hram = true, ewram = true, iwram = true }

---@param region? Region
---@return string? name Mesen's, which among a console's names for it are those in camel case
local function mesen_memory(region)
  local found
  if not (region and LABELLED[region.name]) then return nil end
  for alias in string.gmatch(host.game().console.regions[region.name] or "", "%f[%w]%l+%u%w+") do
    -- Cartridge RAM without a battery has the second name, if there is one.
    if not (found and region.battery) then found = gsub(alias, "^%l", string.upper) end
  end
  return found
end

---@type LabelFormat
local mlb = { name = "^%w+:%x+:([^:\r]+)" }

function mlb.line(named, seen)
  local memory, position = mesen_memory(named.region), named.offset --[[@as integer|string]]
  if not memory then memory, position = hardware.of(host.game().console).mesen_bus, places.written(named, seen) end
  if not memory or type(position) == "string" then return nil end
  return format("%s:%04X:%s%s", memory, position, named.name,
    named.note and ":" .. gsub(named.note, "\r\n?", "\n"):gsub("\n", "\\n") or "")
end

---By a file's suffix.
return { sym = sym, mlb = mlb }
