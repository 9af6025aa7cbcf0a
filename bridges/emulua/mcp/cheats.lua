-- `mcp`: freezing values, and patching the emulator's copy of the ROM.

local import = ...
local files = import("base.files")
local host = import("base.host")
local interrupts = import("base.interrupts")
local address = import("machine.address")
local code = import("machine.code")
local ips = import("machine.ips")
local patches = import("machine.patches")
local writes = import("machine.writes")
local work = import("mcp.files")
local memory = import("mcp.memory")
local callbacks = import("runtime.callbacks")
local tasks = import("runtime.tasks")
local check = import("values.check")
local marks = import("values.marks")
local types = import("values.types")

interrupts.allow()

local cheats = {}

-- In another game, the same address is something else.
host.on_game_change(function() callbacks.remove_where(function(callback) return callback.frozen end) end)

---Write the bytes after every frame.
---@param frozen {region?: string, offset: integer, data: string} without a region, on the bus
---@param label string
function cheats.keep_frozen(frozen, label)
  local region, offset, data = host.game().regions[frozen.region] or host.game().bus, frozen.offset, frozen.data
  callbacks.remove_where(function(old)
    return old.frozen and old.frozen.region == frozen.region and old.frozen.offset == offset
  end)
  callbacks.add(host.adapter.frame_event, function()
    if not (region.battery and address.read(region, offset, #data) == data) then writes.put(region, offset, data) end
  end, label, { frozen = frozen })
end

---@param place integer|string
---@param value integer|string|integer[]
---@param type_name? string or the label, if there is no type
---@param label? string
---@return string label
function cheats.freeze(place, value, type_name, label)
  if label == nil and type(type_name) == "string" and not type_name:find("^[usb]c?d?%d") then
    type_name, label = nil, type_name
  end
  local data = types.bytes_of(value, type_name)
  local region, offset = address.locate(place, #data)
  if region.is_rom then error(("0x%X is in ROM: change it with mcp.patch"):format(offset), 0) end
  label = label or ("freeze %s"):format(type(place) == "string" and place or ("0x%X"):format(place))
  tasks.atomic(function()
    memory.write(place, data)
    cheats.keep_frozen({ region = region.name, offset = offset, data = data }, label)
  end)
  return label
end

---@param place integer|string
---@param value integer|string|integer[]
---@param region_name? string
---@return {rom_offset: integer, old: string}
function cheats.patch(place, value, region_name)
  local data = types.bytes_of(value)
  local region, offset = address.locate(place, #data, region_name)
  local rom_offset = not region.name and code.rom_offset(offset)
  if rom_offset then region, offset = address.locate(rom_offset, #data, "rom") end
  if not region.is_rom then
    error(("0x%X is not in ROM: change RAM with mcp.write or mcp.freeze"):format(offset), 0)
  end
  return { rom_offset = offset, old = marks.as_binary(writes.put(region, offset, data).old) }
end

---@param which? "all" the last one when left out
---@return integer left
function cheats.unpatch(which)
  if which ~= nil then check.choice(which, "argument", { all = true }) end
  local list = patches.list()
  if not list[1] and not which then error("there is no patch to undo", 0) end
  for _ = 1, which and #list or 1 do patches.undo_last() end
  return #list
end

local INES_HEADER, TRAINER, COPIER_HEADER = 16, 512, 512

---How many bytes come before the ROM in its file.
---@return integer size
---@return boolean certain
local function header_size()
  local game = host.game()
  local start = game.rom_path and files.read(game.rom_path, 16)
  local size = 0
  if game.system == "NES" then
    local known = start ~= nil and start:sub(1, 4) == "NES\x1A" and #start == 16
    return INES_HEADER + (known and start:byte(7) & 4 ~= 0 and TRAINER or 0), known
  elseif game.system ~= "SNES" and game.system ~= "PcEngine" and game.system ~= "Sms" then
    return 0, true
  end
  local file = start and not start:find("^PK") and not start:find("^7z") and io.open(game.rom_path, "rb")
  if file then
    size = file:seek("end") % 1024 == COPIER_HEADER and COPIER_HEADER or 0
    file:close()
  end
  return size, file and true or false
end

---@param name string
---@param header? integer bytes before the ROM in the file that the patch is for
---@return {path: string, changed_bytes: integer, header: integer, note?: string}
function cheats.export_patch(name, header)
  local certain = true
  if header == nil then header, certain = header_size() end
  check.integer(header, "the header's size", 0)
  local rom, changes, original, count = address.region("rom"), {}, {}, 0
  for _, patch in ipairs(patches.list()) do
    if patch.region ~= rom.name and patch.region ~= "chr" then
      error(("%s has been changed, and is no part of the ROM file; mcp.unpatch undoes that"):format(patch.region), 0)
    end
    local start = header + patch.offset + (patch.region == "chr" and rom.size or 0) - 1
    for index = 1, #patch.new do
      original[start + index] = original[start + index] or patch.old:byte(index)
      changes[start + index] = patch.new:byte(index) ~= original[start + index] and patch.new:byte(index) or nil
    end
  end
  for _ in pairs(changes) do count = count + 1 end
  if count == 0 then error("there is nothing to export: no mcp.patch has changed the ROM", 0) end
  local data = ips.encode(changes, function(offset) return address.read(rom, offset - header, 1):byte() end)
  name = check.type(name, "the name", "string"):lower():find("%.ips$") and name or name .. ".ips"
  return { path = work.save(name, data), changed_bytes = count, header = header, note = not certain
    and "the ROM file could not be read, so this header size is the usual one; pass another as argument 2" or nil }
end

return cheats
