-- The changes to ROM that are in place, newest last. They outlast the bridge, as the emulator's ROM does.

local import = ...
local files = import("base.files")
local home = import("base.home")
local host = import("base.host")
local presence = import("link.presence")
local raw = import("machine.raw")
local changes = import("runtime.changes")
local output = import("runtime.output")
local tasks = import("runtime.tasks")
local msgpack = import("values.msgpack")

---@class Patch
---@field region string
---@field offset integer
---@field old string
---@field new string
---@field label? string of the cheat or the file that it is a part of
---@field joined? boolean it is of one piece with the one before
---@field below? Patch the one that was newest before it
---@field depth? integer its place in the list

local patches = {}

---@type Patch[]
local applied = {}
---Where they are written down, and whether that is out of date.
---@type string?, boolean
local path, unsaved = nil, false

host.on_game_change(function()
  if path then os.remove(path) end
  applied, path = {}, nil
end)

---@param patch Patch
---@return Region?
local function region_of(patch)
  return host.game().regions[patch.region] or host.game().memories[patch.region]
end

---@param patch Patch that is in the ROM
local function enlist(patch)
  patch.below, patch.depth = applied[#applied], #applied + 1
  applied[patch.depth], unsaved = patch, true
end

local function pop()
  local patch = applied[#applied]
  raw.write(region_of(patch), patch.offset, patch.old)
  applied[#applied], unsaved = nil, true
end

---@return Patch|false
function patches.newest()
  return applied[#applied] or false
end

---Have the ROM as it was when this patch was the newest.
---@param newest Patch|false
function patches.go_to(newest)
  tasks.atomic(function()
    local missing, shared = {}, newest or nil
    while shared and applied[shared.depth] ~= shared do missing[#missing + 1], shared = shared, shared.below end
    while applied[#applied] ~= shared do pop() end
    for index = #missing, 1, -1 do
      raw.write(region_of(missing[index]), missing[index].offset, missing[index].new)
      enlist(missing[index])
    end
  end)
end

---@param patch Patch that has come or gone
local function note(patch)
  changes.note({ patches = patches.newest(), bytes = 2 * #patch.new,
    pieces = { { region = region_of(patch), offset = patch.offset, length = #patch.new } } })
end

---@return Patch[]
function patches.list()
  return applied
end

---Record whatever `write` does to a span of ROM.
---@param region Region
---@param offset integer
---@param length integer
---@param write function
---@param even_same? boolean
---@return Patch
function patches.around(region, offset, length, write, even_same)
  local patch = { region = region.name, offset = offset }
  changes.before(true)
  tasks.atomic(function()
    patch.old = raw.read(region, offset, length)
    local ok, problem = pcall(write)
    patch.new, patch.problem = raw.read(region, offset, length), not ok and problem or nil
    if patch.new == patch.old and not (ok and even_same) then return end
    enlist(patch)
    note(patch)
  end)
  if patch.problem then error(patch.problem, 0) end
  return patch
end

---@param region Region
---@param offset integer
---@param data string
---@return Patch
function patches.apply(region, offset, data)
  return patches.around(region, offset, #data, function()
    raw.write(region, offset, data)
    if raw.read(region, offset, #data) ~= data then error("this core does not let scripts change its ROM", 0) end
  end, true)
end

function patches.undo_last()
  local patch = applied[#applied]
  changes.before(true)
  tasks.atomic(function()
    pop()
    note(patch)
  end)
end

function patches.undo_all()
  while applied[1] do patches.undo_last() end
end

---@param stored Patch[]
function patches.replace_all(stored)
  patches.undo_all()
  for _, old in ipairs(stored) do
    local patch = patches.apply(region_of(old), old.offset, old.new)
    patch.label, patch.joined = old.label, old.joined
  end
end

---For a reset that reads the ROM file again.
function patches.apply_again()
  for _, patch in ipairs(applied) do raw.write(region_of(patch), patch.offset, patch.new) end
end

---@return table[] as they are stored
function patches.stored()
  local list = {}
  for index, patch in ipairs(applied) do
    list[index] = { region = patch.region, offset = patch.offset, old = msgpack.bytes(patch.old),
      new = msgpack.bytes(patch.new), label = patch.label, joined = patch.joined }
  end
  return list
end

---Whether the ROM holds what these patches, one over the other, have made of it.
---@param list Patch[]
---@return boolean
local function in_place(list)
  local covered = {}
  for index = #list, 1, -1 do
    local patch = list[index]
    local region, seen = region_of(patch), covered[patch.region] or {}
    if not region or patch.offset + #patch.new > region.size then return false end
    local now = raw.read(region, patch.offset, #patch.new)
    for at = 1, #now do
      if not seen[patch.offset + at] and now:byte(at) ~= patch.new:byte(at) then return false end
      seen[patch.offset + at] = true
    end
    covered[patch.region] = seen
  end
  return true
end

---Call when the game has been loaded, or may have been loaded again.
function patches.review()
  if not path then
    path = ("%s%s.%s.patches"):format(home.run, presence.process, host.game_key())
    local whole, stored = pcall(msgpack.decode, files.read(path) or "\x90")
    for _, patch in ipairs(whole and not applied[1] and in_place(stored) and stored or {}) do enlist(patch) end
  elseif applied[1] and not in_place({ applied[#applied] }) then
    output.notice(("the ROM was loaded again, which undid %d patch(es)"):format(#applied))
    applied, unsaved = {}, true
  end
end

function patches.write_down()
  if not (unsaved and path) then return end
  if applied[1] then
    unsaved = not files.replace(path, msgpack.encode(patches.stored()))
  else
    unsaved = false
    os.remove(path)
  end
end

return patches
