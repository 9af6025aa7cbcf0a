-- `mcp`: freezing values. The rest of the topic is in cheats/.

local import = ...
local host = import("base.host")
local access = import("machine.access")
local freezes = import("machine.freezes")
local map = import("machine.map")
local places = import("machine.places")
local codes = import("mcp.cheats.codes")
local rom_files = import("mcp.cheats.files")
local patching = import("mcp.cheats.patching")
local data = import("mcp.memory.data")
local changes = import("runtime.changes")
local tasks = import("runtime.tasks")
local check = import("values.check")

local cheats = { cheat = codes.cheat, cheat_code = codes.cheat_code, patch = patching.patch, patches = patching.patches,
  unpatch = patching.unpatch, apply_patch = rom_files.apply_patch, export_patch = rom_files.export_patch,
  export_rom = rom_files.export_rom }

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

return cheats
