-- The game in mGBA, and its memories.

local import = ...
local text = import("base.text")
local adapter = import("emulators.mgba.adapter")
local states = import("emulators.mgba.states")

local registry = debug.getregistry()

local memories = { is_gba = false, game_version = 0 }

function adapter.game_id()
  return emu and memories.game_version
end

function adapter.game()
  memories.is_gba = emu:platform() == C.PLATFORM.GBA
  local regions = { rom = { handle = "cart0", size = emu:romSize(), is_rom = true } }
  for name, domain in pairs(memories.is_gba and { ewram = "wram", iwram = "iwram", palette = "palette", vram = "vram",
    oam = "oam" } or { hram = "hram", oam = "oam" }) do
    regions[name] = { handle = domain, size = emu.memory[domain]:size() }
  end
  if not memories.is_gba then
    -- The domains' sizes say nothing: mGBA lays them out before it knows the model.
    -- A read of the ROM through the bus would leave its mark in the machine.
    local is_color = emu.memory.cart0:read8(0x143) & 0x80 ~= 0 and emu:read8(0xFF4D) ~= 0xFF
    regions.wram = { handle = "banks", size = is_color and 0x8000 or 0x2000 }
    regions.vram = { handle = "video", size = is_color and 0x4000 or 0x2000 }
    regions.palette = is_color and { handle = "colors", size = 0x80 } or nil
  end
  local save_size = #states.save_memory()
  regions.sram = save_size > 0 and { handle = "save", size = save_size, battery = true } or nil
  local title = emu:getGameTitle():match("^[ -~]*"):match("^(.-) *$")
  return { system = memories.is_gba and "GBA" or "GB", rom = title ~= "" and title or "untitled",
    rom_hash = ("%08X"):format(string.unpack(">I4", emu:checksum())),
    rom_path = adapter.windowless and os.getenv("EMULUA_ROM") or nil,
    firmware = memories.is_gba and text.digest(emu.memory.bios:readRange(0, 0x4000)) or nil,
    bus = { handle = "bus", size = memories.is_gba and 0x10000000 or 0x10000, io_writes = "work",
      shows_written = memories.is_gba }, memories = regions }
end

-- Where the GBA's bus would have side effects.
local GBA_DOMAINS = { [4] = "io", [14] = "save" }
-- The Game Boy's bus hides video RAM while it draws, and its domain miscounts banks, but a state has it.
local GB_IN_STATE, GB_VRAM_BANK = { video = 0x400, colors = 0xD4 }, 0xFF4F

---How to reach an offset.
---@param handle string
---@param offset integer
---@return string? domain
---@return integer offset in the domain, or else on the bus
---@return integer length for which the same holds
local function route(handle, offset)
  local to_boundary = memories.is_gba and 0x1000000 - offset % 0x1000000 or 0x1000 - offset % 0x1000
  if handle == "bus" and memories.is_gba then
    local domain = GBA_DOMAINS[offset >> 24]
    return domain, domain and offset & 0xFFFFFF or offset, to_boundary
  elseif handle == "bus" then
    return nil, offset, math.maxinteger
  elseif handle == "banks" then
    -- Laid out for the first Game Boy, the domain takes each further 8 KiB for the next bank at 0xD000.
    local bank = offset >> 12
    local spread = bank > 0 and emu.memory.wram:size() == 0x2000
    return "wram", spread and offset + (bank + 1) * 0x1000 or offset, to_boundary
  end
  return handle, offset, handle == "video" and to_boundary or math.maxinteger
end

function adapter.read(handle, offset, length)
  local domain, at, most = route(handle, offset)
  if length > most then
    return adapter.read(handle, offset, most) .. adapter.read(handle, offset + most, length - most)
  elseif GB_IN_STATE[domain] then
    return emu:saveStateBuffer(0):sub(GB_IN_STATE[domain] + at + 1, GB_IN_STATE[domain] + at + length)
  elseif domain == "save" then
    local data = states.save_memory():sub(at + 1, at + length)
    return data .. ("\xFF"):rep(length - #data)
  end
  return adapter.restore_context(registry.mCtx, (domain and emu.memory[domain] or emu):readRange(at, length))
end

adapter.bank = states.bank
adapter.battery = { read = states.save_memory, write = function(data) states.write_save_memory(0, data, true) end }

function adapter.write(handle, offset, data)
  local domain, at, most = route(handle, offset)
  if memories.is_gba and at % 4 ~= 0 and #data > 8 and domain ~= "save" then most = -at % 4 end -- Words are quicker.
  if #data > most then
    adapter.write(handle, offset, data:sub(1, most))
    return adapter.write(handle, offset + most, data:sub(most + 1))
  elseif domain == "video" then
    local mapped = emu:read8(GB_VRAM_BANK)
    emu:write8(GB_VRAM_BANK, at >> 13)
    adapter.write("bus", 0x8000 + at % 0x2000, data)
    return emu:write8(GB_VRAM_BANK, mapped)
  elseif domain == "colors" then
    return states.write_into(GB_IN_STATE.colors + at, data)
  end
  if domain == "save" then return states.write_save_memory(at, data) end
  if domain == "io" then domain, at = nil, offset end
  local target = domain and emu.memory[domain] or emu
  local write8, done = target.write8, 0
  if memories.is_gba and domain and at % 4 == 0 then
    local write32 = target.write32
    done = #data & ~3
    if emulua_write_words and domain ~= "cart0" then
      emulua_write_words(target:base() + at, data)
    else
      for index = 0, done - 1, 4 do write32(target, at + index, (string.unpack("<I4", data, index + 1))) end
    end
  end
  for index = done + 1, #data do
    local place, byte = at + index - 1, data:byte(index)
    if memories.is_gba and domain and not domain:find("wram") then
      local shift = (place & 1) * 8
      target:write16(place & ~1, target:read16(place & ~1) & ~(0xFF << shift) | byte << shift)
    else
      write8(target, place, byte)
    end
  end
end

return memories
