-- The game in Mesen, and its memories.

local import = ...
local host = import("base.host")
local names = import("base.names")
local consoles = import("consoles.index")
local adapter = import("emulators.mesen.adapter")
local tasks = import("runtime.tasks")

local memType, NO_SIDE_EFFECTS = emu.memType, 0x100

-- Where Mesen's names for a console and its CPU are not the usual ones.
local SYSTEMS, CPUS = { Gameboy = "GB", PcEngine = "PCE" }, { PcEngine = "pce" }

-- Mesen starts the script anew for each game, so all of this is fixed.
local console_type, standard = emu.getState().consoleType, emu.getState().region
local cpu_name = CPUS[console_type] or console_type:lower()
local CPU, BUS = emu.cpuType[cpu_name], memType[cpu_name .. "Memory"]
local BUS_SIZE, HAS_RESET = emu.getMemorySize(BUS), console_type == "Nes" or console_type == "Snes"

---The memory types that this game has, by name and by number.
local sizes, type_names = {}, {}
for name, number in pairs(memType) do
  local size = emu.getMemorySize(number & ~NO_SIDE_EFFECTS)
  if size > 0 then sizes[name], type_names[number] = size, name end
end

function adapter.game_id()
  return true
end

-- The Super FX games whose header says that a battery keeps the chip's RAM.
local SNES_TYPE, SUPER_FX_BATTERY = 0xFFD6, { [0x15] = true, [0x1A] = true }

---@param type_name string
---@return boolean
local function is_battery(type_name)
  if type_name == "gsuWorkRam" then return SUPER_FX_BATTERY[emu.read(SNES_TYPE, memType.snesDebug)] == true end
  -- A Super Game Boy's cartridge is the Game Boy's.
  if type_name == "gbCartRam" then
    return consoles.find("GB").has_battery(function(at) return emu.read(at, memType.gbPrgRom) end)
  end
  return (type_name:find("SaveRam$") or type_name:find("CartRam$") or type_name:find("Eeprom$")
    or type_name == "bsxMemoryPack") and true
end

-- What `emu.getState` has for a flash chip, a serial EEPROM, a disk drive, and a Turbo File.
local HIDDEN_SAVES = { "^mapper%.flash", "^mapper%.%a+Eeprom", "^mapper%.diskNumber", "%.lastWrite$" }

---@param path string
---@return boolean
local function saves_out_of_sight(path)
  if console_type ~= "Nes" then return false end
  for key in pairs(emu.getState()) do
    for _, pattern in ipairs(HIDDEN_SAVES) do
      if key:find(pattern) then return true end
    end
  end
  -- A battery may keep the graphics RAM, or the mapper's own. Only the header tells, and a zip hides that.
  local file <close> = names.open(path)
  local header = file and file:read(16) or ""
  if #header < 16 or not header:find("^NES\x1A") then return (sizes.nesChrRam or 0) > 0x2000 end
  return header:byte(7) & 2 ~= 0 and (not sizes.nesSaveRam or sizes.nesMapperRam ~= nil)
    or header:byte(8) & 0x0C == 8 and header:byte(12) >> 4 > 0
end

-- The Game Boy Color's palettes are no memory type, but a part of the state.
local COLORS, GB_COLOR_FLAG = "colors", 0x143

---@param index integer
---@return string
local function color_key(index)
  return (index < 32 and "ppu.cgbBgPalettes" or "ppu.cgbObjPalettes") .. index % 32
end

---@return string
local function read_colors()
  local state, parts = emu.getState(), {}
  for index = 0, 63 do parts[index + 1] = string.pack("<I2", state[color_key(index)]) end
  return table.concat(parts)
end

---@param offset integer
---@param data string
local function write_colors(offset, data)
  local old, state = read_colors(), {}
  local new = old:sub(1, offset) .. data .. old:sub(offset + #data + 1)
  for index = 0, 63 do state[color_key(index)] = string.unpack("<I2", new, index * 2 + 1) end
  emu.setState(state)
end

function adapter.game()
  local memories, info = {}, emu.getRomInfo()
  for name, size in pairs(sizes) do
    memories[name] = not name:find("Debug$") and { handle = memType[name:gsub("Memory$", "Debug")], size = size,
      is_rom = name:find("Rom$") ~= nil, battery = is_battery(name) } or nil
  end
  memories[cpu_name .. "Memory"] = nil
  local in_color = sizes.gbVideoRam == 0x4000 and emu.read(GB_COLOR_FLAG, memType.gbPrgRom) >= 0x80
  memories.palette = in_color and { handle = COLORS, size = 0x80 } or nil
  local game_gear = console_type == "Sms" and sizes.smsPaletteRam == 0x40
  -- The launcher marks its copy of the ROM, so that Mesen does not take the person's save file for it.
  return { system = game_gear and "GG" or SYSTEMS[console_type] or console_type,
    rom = info.name:gsub(" %[emulua %w+%]", ""), rom_hash = info.fileSha1Hash, rom_path = info.path,
    bus = { handle = BUS | NO_SIDE_EFFECTS, size = BUS_SIZE,
      io_writes = console_type == "Nes" and "work" or "ignored" },
    rate = (standard == "Pal" or standard == "Dendy") and 50 or nil,
    memories = memories, hidden_save = saves_out_of_sight(info.path),
    lacks = {
      reset = not (HAS_RESET or adapter.windowless) and "on this system Mesen resets by power cycle,"
        .. " which ends every script: make emu.reset() a snippet's last line (globals are lost), or use mGBA"
        .. " or BizHawk" or nil,
    } }
end

---@param handle integer
---@param offset integer
---@param length integer
---@return string
local function read_bulk(handle, offset, length)
  local read32, pack, unpack, parts, words = emu.read32, string.pack, table.unpack, {}, {}
  local stop = offset + length
  while stop - offset >= 4 do
    local count = math.min((stop - offset) // 4, 128)
    for index = 1, count do words[index] = read32(offset + index * 4 - 4, handle) end
    parts[#parts + 1], offset = pack("<" .. ("I4"):rep(count), unpack(words, 1, count)), offset + count * 4
  end
  for address = offset, stop - 1 do parts[#parts + 1] = string.char(emu.read(address, handle)) end
  return table.concat(parts)
end

function adapter.read(handle, offset, length)
  if handle == COLORS then return read_colors():sub(offset + 1, offset + length) end
  if length == 1 then return string.char(emu.read(offset, handle)) end
  return tasks.unhooked(read_bulk, handle, offset, length)
end

---@param handle integer
---@param offset integer
---@param data string
local function write_bulk(handle, offset, data)
  local write32, unpack, words = emu.write32, string.unpack, #data & ~3
  for at = 0, words - 1, 4 do write32(offset + at, (unpack("<I4", data, at + 1)), handle) end
  for index = words + 1, #data do emu.write(offset + index - 1, data:byte(index), handle) end
end

function adapter.write(handle, offset, data)
  if handle == COLORS then return write_colors(offset, data) end
  if handle ~= BUS | NO_SIDE_EFFECTS then return tasks.unhooked(write_bulk, handle, offset, data) end
  -- Without side effects, a write to a register is dropped.
  for index = 1, #data do emu.write(offset + index - 1, data:byte(index), BUS) end
end

function adapter.locate(address)
  local place = emu.convertAddress(address)
  return place and place.memType, place and place.address
end

function adapter.bank(region)
  if region ~= "sram" then return nil end
  local state = emu.getState()
  -- An MBC1 heeds the number only in its second mode.
  return state["cart.mode"] == false and 0 or state["cart.ramBank"] or state["cart.flash.selectedBank"]
    and state["cart.flash.selectedBank"] // 0x10000
end

local LOG_PIECE = 4096
adapter.largest_log = 8 << 20 -- It comes as a table, at 16 bytes an entry.

function adapter.code_log()
  local rom = host.game().regions.rom
  local log, pieces, flags = emu.getCdlData(rom.handle), {}, {}
  for start = 0, rom.size - 1, LOG_PIECE do
    local count = math.min(LOG_PIECE, rom.size - start)
    for index = 1, count do flags[index] = log[start + index - 1] & 3 end
    pieces[#pieces + 1] = string.char(table.unpack(flags, 1, count))
  end
  return table.concat(pieces)
end

return { console_type = console_type, CPU = CPU, BUS = BUS, BUS_SIZE = BUS_SIZE, NO_SIDE_EFFECTS = NO_SIDE_EFFECTS,
  HAS_RESET = HAS_RESET, sizes = sizes, type_names = type_names }
