-- The game in BizHawk's core, and its memories.

local import = ...
local adapter = import("emulators.bizhawk.adapter")

local SYSTEMS = { GBC = "GB", SGB = "GB" }
-- Patterns for the domains that cores write to a save file, in lower case and without spaces or underscores.
local BATTERY = "^sram saveram battery flash bram$ backup cartram eeprom memcard memorycard mempak ^gbasram"
local BETTER_CORES = { NES = "NesHawk", SNES = "BSNES", GB = "Gambatte", GBA = "mGBA" }
-- The cores whose bus takes a script's writes to hardware registers.
local WRITES_IO = { NES = "work", Gameboy = "work", Sameboy = "work" }

local RATES = { PAL = 50, Dendy = 50 }

local core = {
  system = "",
  reboots = 0,
  has_rom_scope = false,
  in_color = false,
  ---Cores with two CPUs put the name of one before each register's, and before its bus's.
  cpu_prefix = "",
}
local bus_name = "System Bus"

---@param what string
---@return string
local function cannot(what)
  return ("this BizHawk core has no %s; %s has (Config > Preferred Cores, then reload the game)")
    :format(what, BETTER_CORES[core.system] or "another core, or Mesen,")
end

---@return any
function core.window()
  luanet.load_assembly("System.Windows.Forms")
  return luanet.import_type("System.Windows.Forms.Application").OpenForms:get_Item("MainForm")
end

-- The Game Boy Color's palettes are no domain. Each half has a register for an index, and the next has that byte.
local COLORS, COLOR_INDEX, HALF, GB_COLOR_FLAG = "colors", 0xFF68, 0x40, 0x143

---@param offset integer
---@param length integer
---@param reach fun(register: integer, nth: integer)
local function each_color_byte(offset, length, reach)
  for at = offset, offset + length - 1 do
    local register = COLOR_INDEX + at // HALF * 2
    local games_own = memory.read_u8(register, bus_name)
    memory.write_u8(register, at % HALF, bus_name)
    reach(register + 1, at - offset + 1)
    memory.write_u8(register, games_own, bus_name)
  end
end

---What only the window's own objects know: the core's name, the ROM's path, and if there is a battery.
---@return {core?: string, path?: string, battery?: boolean}
local function ask_window()
  local facts = {}
  adapter.invoke(function()
    local window = core.window()
    facts.path, facts.core = window.CurrentlyOpenRom, tostring(window.Emulator):match("([%w_]+):")
    if facts.core == "QuickNES" then facts.battery = window.Emulator.SaveRamModified end
  end)
  return facts
end

function adapter.game_id()
  return emu.getsystemid() ~= "NULL" and gameinfo.getromhash() .. core.reboots or nil
end

function adapter.game()
  core.system = SYSTEMS[emu.getsystemid()] or emu.getsystemid()
  local memories, facts, names = {}, ask_window(), memory.getmemorydomainlist()
  bus_name = nil
  for index = names[0] and 0 or 1, #names do
    local name, battery = names[index], false
    local bare, size = name:lower():gsub("[ _]", ""), memory.getmemorydomainsize(name)
    for pattern in BATTERY:gmatch("%S+") do battery = battery or bare:find(pattern) ~= nil end
    -- A size is cut to 32 bits, so a bus of 4 GiB reports none.
    memories[name] = { handle = name, size = size > 0 and size or 1 << 32, battery = battery,
      is_rom = name:find("ROM$") ~= nil and not battery or name == "MD CART" }
    if name == "System Bus" or not bus_name and bare:find("bus$") and not bare:find("^ppu") then bus_name = name end
  end
  local bus = memories[bus_name]
  memories[bus_name or ""], memories["Waterbox PageData"] = nil, nil
  core.cpu_prefix = bus and bus_name ~= "System Bus" and bus_name:lower():match("^%S+ ") or ""
  if bus then
    -- A write to ROM through the bus becomes a cheat on NesHawk, and on mGBA goes to a copy that no domain shows.
    bus.hides_patches, bus.io_writes = core.system == "GBA" or facts.core == "NES", WRITES_IO[facts.core]
    bus.partial = facts.core == "LibsnesCore"
  end
  core.in_color = core.system == "GB" and memories.ROM and memories.WRAM and memories.WRAM.size > 0x2000
    and memory.read_u8(GB_COLOR_FLAG, "ROM") >= 0x80
  memories.palette = core.in_color and bus and bus.io_writes and { handle = COLORS, size = 2 * HALF } or nil
  local scopes = {}
  for _, scope in pairs(event.availableScopes()) do scopes[scope] = true end
  local has_hooks = next(scopes) ~= nil
  core.has_rom_scope = core.system == "GB" and scopes.ROM
  -- quickerNES has one name for work RAM with a battery and without.
  if core.system == "NES" and not has_hooks and memories.WRAM then memories.WRAM.battery = facts.battery ~= false end
  local no_hooks = not has_hooks and cannot("memory callbacks") or nil
  return { system = core.system, rom = gameinfo.getromname(), rom_hash = gameinfo.getromhash(), rom_path = facts.path,
    core = facts.core, bus = bus, memories = memories, rate = RATES[emu.getdisplaytype()],
    lacks = {
      registers = not next(emu.getregisters()) and cannot("registers for scripts") or nil,
      watch = no_hooks,
      step = no_hooks or core.system == "GBA" and "BizHawk's GBA core cannot report every instruction; mGBA itself"
        .. " and Mesen can" or nil,
    } }
end

local BANK_REGISTERS = { rom = "ROMX BANK", sram = "SRAM BANK" }

function adapter.bank(region)
  return core.system == "GB" and emu.getregisters()[BANK_REGISTERS[region]] or nil
end

function adapter.read(domain, offset, length)
  if domain == COLORS then
    local bytes = {}
    each_color_byte(offset, length, function(register, nth) bytes[nth] = memory.read_u8(register, bus_name) end)
    return string.char(table.unpack(bytes))
  end
  if length == 1 then return string.char(memory.read_u8(offset, domain)) end
  if memory.read_bytes_as_binary_string then return memory.read_bytes_as_binary_string(offset, length, domain) end
  local bytes, parts = memory.read_bytes_as_array(offset, length, domain), {}
  for at = 1, length, 4096 do parts[#parts + 1] = string.char(table.unpack(bytes, at, math.min(at + 4095, length))) end
  return table.concat(parts)
end

function adapter.write(domain, offset, data)
  if domain == COLORS then
    return each_color_byte(offset, #data, function(at, nth) memory.write_u8(at, data:byte(nth), bus_name) end)
  end
  for at = 1, #data, 4096 do memory.write_bytes_as_array(offset + at - 1, { data:byte(at, at + 4095) }, domain) end
end

-- A GBA clock's port lies over zeros in the ROM, and this says that the game has opened it.
function adapter.wall_clock()
  return core.system == "GBA" and adapter.read(bus_name, 0x080000C7, 3) == "\0\1\0"
end

core.cannot = cannot
return core
