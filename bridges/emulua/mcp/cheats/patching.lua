-- `mcp`: patching the emulator's copy of the ROM. A cheat or a file may take many pieces, which count as one patch.

local import = ...
local capabilities = import("machine.capabilities")
local code = import("machine.code")
local map = import("machine.map")
local patches = import("machine.patches")
local places = import("machine.places")
local writes = import("machine.writes")
local data = import("mcp.memory.data")
local changes = import("runtime.changes")
local tasks = import("runtime.tasks")
local check = import("values.check")
local marks = import("values.marks")
local types = import("values.types")

local patching = {}

local SHOWN_BYTES = 16

---@param region Region
---@param offset integer
---@param bytes string
---@return Patch
local function put(region, offset, bytes)
  local patch = assert(writes.put(region, offset, bytes))
  code.changed(region, offset, #bytes)
  return patch
end

---@param depth integer so many pieces stay
local function undo_to(depth)
  local list = patches.list()
  while #list > depth do
    local patch = list[#list]
    patches.undo_last()
    code.changed(places.region(patch.region), patch.offset, #patch.old)
  end
end

---All of them, or none.
---@param pieces {region: Region, offset: integer, data: string}[]
---@param label string
function patching.apply_together(pieces, label)
  capabilities.require("patches")
  changes.before(true)
  tasks.atomic(function()
    local depth = #patches.list()
    for index, piece in ipairs(pieces) do
      local ok, patch = pcall(put, piece.region, piece.offset, piece.data)
      if not ok then
        undo_to(depth)
        error(patch, 0)
      end
      patch.label, patch.joined = label, index > 1 or nil
    end
  end)
end

---@param where any
---@param value integer|string|integer[]
---@param region_name? string
---@return {rom_offset: integer, old: string}
function patching.patch(where, value, region_name)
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
  local patch = put(region, offset, bytes)
  return places.attach({ rom_offset = offset, old = marks.as_binary(patch.old) }, { region = region, offset = offset })
end

---@return Patch[][]
local function groups()
  local all = {}
  for _, patch in ipairs(patches.list()) do
    if patch.joined and all[1] then table.insert(all[#all], patch) else all[#all + 1] = { patch } end
  end
  return all
end

---@return table[] oldest first
function patching.patches()
  local rows = {}
  for index, group in ipairs(groups()) do
    local first, bytes = group[1], 0
    for _, patch in ipairs(group) do bytes = bytes + #patch.new end
    local row, short = { label = first.label, parts = group[2] and #group, bytes = bytes }, #first.new <= SHOWN_BYTES
    row[first.region == "rom" and "rom_offset" or "offset"] = first.offset
    row.region = first.region ~= "rom" and first.region or nil
    row.old, row.new = short and marks.as_binary(first.old) or nil, short and marks.as_binary(first.new) or nil
    rows[index] = places.attach(row, { region = places.region(first.region), offset = first.offset })
  end
  return rows
end

---Take out the patches with this label, and keep those that came after them.
---@param label string
local function remove(label)
  local first, later = nil, {}
  for depth, patch in ipairs(patches.list()) do
    first = first or patch.label == label and depth
    later[#later + 1] = first and patch.label ~= label and patch or nil
  end
  if not first then
    error(('no patch has the label %s; mcp.patches() lists them, and "all" undoes all'):format(check.show(label)), 0)
  end
  changes.before(true)
  tasks.atomic(function()
    undo_to(first - 1)
    for _, old in ipairs(later) do
      local patch = put(places.region(old.region), old.offset, old.new)
      patch.label, patch.joined = old.label, old.joined
    end
  end)
end

---@param which? string "all", or a label; the last one when left out
---@return integer left
function patching.unpatch(which)
  if which == nil then
    local last = table.remove(groups()) or error("there is no patch to undo", 0)
    changes.before(true)
    tasks.atomic(undo_to, last[1].depth - 1)
  elseif check.type(which, 'the argument, "all" or a label,', "string"):lower() == "all" then
    undo_to(0)
  else
    remove(which)
  end
  return #groups()
end

return patching
