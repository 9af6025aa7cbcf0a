-- `mcp`: freezing values, and patching the emulator's copy of the ROM.

local import = ...
local host = import("base.host")
local names = import("base.names")
local interrupts = import("base.interrupts")
local access = import("machine.access")
local capabilities = import("machine.capabilities")
local code = import("machine.code")
local freezes = import("machine.freezes")
local ips = import("machine.ips")
local map = import("machine.map")
local patches = import("machine.patches")
local places = import("machine.places")
local raw = import("machine.raw")
local writes = import("machine.writes")
local work = import("mcp.files")
local data = import("mcp.memory.data")
local changes = import("runtime.changes")
local tasks = import("runtime.tasks")
local check = import("values.check")
local marks = import("values.marks")
local types = import("values.types")

interrupts.allow()

local cheats = {}

---@param word string
---@return boolean
local function could_be_a_type(word)
  word = word:lower()
  return (word:find("^[usif]%d") or word:find("^u?int%d*$") or word:find("^bcd")
    or (" byte word dword short long float signed unsigned "):find(" " .. word .. " ", 1, true)) ~= nil
end

---@param where any
---@param value integer|string|integer[]
---@param type_name? string or the label, if there is no type
---@param label? string
---@return string label
function cheats.freeze(where, value, type_name, label)
  if label == nil and type(type_name) == "string" and not could_be_a_type(type_name) then
    type_name, label = nil, type_name
  end
  if label ~= nil and host.game().regions[check.type(label, "the label", "string"):lower()] then
    error(('mcp.freeze takes a label there, and no region: write the place as in "%s:0x10"'):format(label), 0)
  end
  local bytes = data.bytes_of(value, type_name)
  local place = places.of(where, #bytes)
  local pieces = place.region and { place } or map.pieces(place.address, #bytes)
  local region = not pieces[2] and pieces[1] and not pieces[1].unsure and pieces[1].region or nil
  if region and region.is_rom then
    error(("%s is in ROM: change it with mcp.patch"):format(places.describe(place)), 0)
  end
  local frozen = region and not region.is_io and { region = region.name, offset = pieces[1].offset }
    or { offset = place.address }
  frozen.data = bytes
  label = label or ("freeze %s"):format(type(where) == "string" and where or places.describe(place))
  changes.before(true)
  tasks.atomic(function()
    access.write(place, bytes)
    freezes.keep(frozen, label)
  end)
  return label
end

---@param where any
---@param value integer|string|integer[]
---@param region_name? string
---@return {rom_offset: integer, old: string}
function cheats.patch(where, value, region_name)
  capabilities.require("patches")
  if types.find(region_name) then error('mcp.patch takes no type: give the bytes, as in mcp.hex("C0 46")', 0) end
  local bytes = data.bytes_of(value)
  local place = places.of(where, #bytes, region_name)
  local pieces = place.region and { place } or map.pieces(place.address, math.max(#bytes, 1))
  local region, offset = pieces[1].region, pieces[1].offset
  if not (region and region.is_rom) then
    error(places.doubt(place)
      or ("%s is not in ROM: change RAM with mcp.write or mcp.freeze"):format(places.describe(place)), 0)
  elseif pieces[1].unsure then
    error(('several banks have what the bus shows at 0x%X, and this core does not tell which it is; name one, as in'
      .. ' "01:%04X"'):format(place.address, place.address), 0)
  elseif pieces[2] then
    error(("the bus shows another part of memory from 0x%X on; patch each part by itself"):format(pieces[2].address), 0)
  end
  local patch = assert(writes.put(region, offset, bytes))
  code.changed(region, offset, #bytes)
  return places.attach({ rom_offset = offset, old = marks.as_binary(patch.old) }, { region = region, offset = offset })
end

---@param which? "all" the last one when left out
---@return integer left
function cheats.unpatch(which)
  if which ~= nil then check.choice(which, "argument", { all = true }) end
  local list = patches.list()
  if not list[1] and not which then error("there is no patch to undo", 0) end
  for _ = 1, which and #list or 1 do
    local patch = list[#list]
    patches.undo_last()
    code.changed(places.region(patch.region), patch.offset, #patch.old)
  end
  return #list
end

local COPIER_HEADER = 512

---How many bytes come before the ROM in its file.
---@return integer size
---@return boolean certain
local function header_size()
  local path, console = host.game().rom_path, host.game().console
  if not (console.header or console.copier_header) then return 0, true end
  local file = names.open(path)
  local start, size = file and file:read(16), file and file:seek("end")
  if file then file:close() end
  local known = start and not (start:find("^PK") or start:find("^7z")) or false
  if console.header then return console.header(known and start or nil), known end
  return known and size % 1024 == COPIER_HEADER and COPIER_HEADER or 0, known
end

---@return table<string, integer> where each region lies in the ROM's file, after its header
local function file_starts()
  local starts, at = {}, 0
  for _, name in ipairs(host.game().console.file_order or { "rom" }) do
    starts[name], at = at, at + (host.game().regions[name] or { size = 0 }).size
  end
  return starts
end

local OTHER_FORMATS = " bps ups aps ppf rup xdelta vcdiff "

---@param name string
---@param header? integer bytes before the ROM in the file that the patch is for
---@return {path: string, changed_bytes: integer, header: integer, note?: string}
function cheats.export_patch(name, header)
  local certain, suffix = true, check.type(name, "the name", "string"):lower():match("%.(%w+)$") or ""
  if OTHER_FORMATS:find(" " .. suffix .. " ", 1, true) then
    error(("mcp.export_patch writes IPS, not %s; end the name in .ips"):format(suffix:upper()), 0)
  end
  if header == nil then header, certain = header_size() end
  check.integer(header, "the header's size", 0)
  local rom, starts, changed, original, count = places.region("rom"), file_starts(), {}, {}, 0
  for _, patch in ipairs(patches.list()) do
    if not starts[patch.region] then
      error(("%s has been changed, and is no part of the ROM file; mcp.unpatch undoes that"):format(patch.region), 0)
    end
    local start = header + patch.offset + starts[patch.region] - 1
    for index = 1, #patch.new do
      original[start + index] = original[start + index] or patch.old:byte(index)
      changed[start + index] = patch.new:byte(index) ~= original[start + index] and patch.new:byte(index) or nil
    end
  end
  for _ in pairs(changed) do count = count + 1 end
  if count == 0 then error("there is nothing to export: no mcp.patch has changed the ROM", 0) end
  local patch = ips.encode(changed, function(offset) return raw.read(rom, offset - header, 1):byte() end)
  name = suffix == "ips" and name or name .. ".ips"
  return { path = work.save(name, patch), changed_bytes = count, header = header, note = not certain
    and "the ROM file could not be read, so this header size is the usual one; pass another as argument 2" or nil }
end

return cheats
