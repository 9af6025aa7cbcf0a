-- The names that people have given to this game's places. emulua/services/labels.py appends each change to the
-- game's file, and this reads it. A replay or a rehearsal has a copy, whose changes stay in memory.

local import = ...
local home = import("base.home")
local host = import("base.host")
local identity = import("machine.identity")
local index = import("machine.symbols.index")
local services = import("runtime.services")
local tasks = import("runtime.tasks")
local workspace = import("runtime.workspace")

---@class LabelStore
---@field names NameIndex
---@field ever table<string?, true> each name that it has had
---@field game? string the identity whose file it follows
---@field regions? table the game's when it was read; some show their save memory late
---@field bytes integer how much of that it holds
---@field last string the last line of those
---@field problem? string why the file cannot be used
---@field seen_by? table the request for which the file was last looked at
---@field owner? string|true of a copy

local labels = {}

local VERSION = 1
local ESCAPES = { ["\\"] = "\\\\", ["\n"] = "\\n", ["\r"] = "\\r", ["\t"] = "\\t" }
local ESCAPED = { ["\\"] = "\\", n = "\n", r = "\r", t = "\t" }
local gmatch, gsub, match = string.gmatch, string.gsub, string.match

host.on_game_change(function() workspace.labels, workspace.copied_labels = nil, nil end)

---@return LabelStore
local function empty()
  return { names = index.new(), ever = {}, bytes = 0, last = "" }
end

---@param place Place
---@param name string
---@param note? string
---@return string
local function line_of(place, name, note)
  return string.format("%s0x%X\t%s\t%s\n", place.region and place.region.name .. ":" or "",
    place.region and place.offset or place.address, name, (gsub(note or "", "[\\\n\r\t]", ESCAPES)))
end

---A line that makes no sense, or names a memory that this emulator does not show, is passed over.
---@param store LabelStore
---@param line string
local function apply(store, line)
  local memory, digits, name, note = match(line, "^([^\t:]*):?0x(%x+)\t([^\t]*)\t([^\r\n]*)")
  if not memory or #digits > 8 then return end
  local known, game, number = store.names, host.game(), tonumber(digits, 16)
  local region = game.regions[memory] or game.memories[memory]
  if memory ~= "" and not (region and number < region.size) then return end
  ---@type Named
  local named = { name = name, note = note ~= "" and gsub(note, "\\(.)", ESCAPED) or nil, region = region,
    offset = region and number, address = not region and number or nil }
  index.remove(known, index.get(known, index.position(named)))
  if name == "" then return end
  index.remove(known, (known.places[name] or {})[1])
  index.add(known, named)
  store.ever[name] = true
end

---@param store LabelStore
---@param added string what follows in the file; a last line that has not ended is left for later
local function take(store, added)
  for line, ending in gmatch(added, "([^\n]*)(\n?)") do
    if ending == "" then break end
    if store.bytes == 0 and match(line, "emulua labels (%d+)%s*$") ~= tostring(VERSION) then
      store.problem = ("%s/labels/%s.txt is from a later release of emulua, or has lost its first line")
        :format(home.utf8_root, store.game)
    end
    if not store.problem then apply(store, line) end
    store.bytes, store.last = store.bytes + #line + 1, line .. ending
  end
end

---Bring the stored labels up to date. A file that was edited is read again from its start.
local function catch_up()
  local store, game = workspace.labels, identity.of_game()
  local file, added = io.open(("%s/labels/%s.txt"):format(home.root, game), "rb"), nil
  if file and store and store.game == game and not store.problem and store.regions == host.game().regions then
    file:seek("set", store.bytes - #store.last)
    added = (file:read(#store.last) or "") == store.last and (file:read("a") or "") or nil
  end
  if not added then
    store, added = empty(), file and file:seek("set") and file:read("a") or ""
    store.game, store.regions, workspace.labels = game, host.game().regions, store
  end
  if file then file:close() end
  if added ~= "" then index.build(take, store, added) end
end

---@param afresh? boolean
---@return LabelStore
local function stored(afresh)
  local task, store = tasks.current, workspace.labels
  local request = task and task.is_call and task.origin.call or workspace.request or store and store.seen_by
  if afresh or not store or store.seen_by ~= request then
    tasks.atomic(catch_up)
    workspace.labels.seen_by = request
  end
  return workspace.labels
end

---@param known NameIndex
---@return Named[] in the order of their places
function labels.list(known)
  local memories, list = {}, {}
  for memory in next, known.at do memories[#memories + 1] = memory end
  table.sort(memories)
  for _, memory in ipairs(memories) do
    for _, position in ipairs(index.positions(known, memory)) do list[#list + 1] = known.at[memory][position] end
  end
  return list
end

---@param store LabelStore
---@return string
local function text_of(store)
  local lines = {}
  for number, named in ipairs(labels.list(store.names)) do lines[number] = line_of(named, named.name, named.note) end
  return table.concat(lines)
end

---Hooks have no task, and work for the latest request.
---@type string?
local latest_scratch

---@return string|true|nil owner who must leave the stored labels alone, if the running code must
local function borrower()
  local request = tasks.current and tasks.current.origin.call or workspace.request
  if request then latest_scratch = request.scratch end
  return workspace.rehearsing or latest_scratch
end

---Have a replay see these labels from now on.
---@param lines string as `labels.recorded` gave them
function labels.replay(lines)
  index.build(function()
    local copy = empty()
    for line in gmatch(lines, "[^\n]+") do apply(copy, line) end
    copy.owner, workspace.copied_labels = borrower(), copy
  end)
end

---@param afresh? boolean look at the file again, even if this call has
---@return LabelStore
function labels.store(afresh)
  local owner = borrower()
  if not owner then return stored(afresh) end
  if (workspace.copied_labels or {}).owner ~= owner then
    index.build(function() labels.replay(text_of(stored())) end)
  end
  return workspace.copied_labels
end

---@return string? lines for a checkpoint
function labels.recorded()
  local store = labels.store()
  return next(store.names.places) and tasks.unhooked(text_of, store) or nil
end

---@param place Place a region's, or else an address
---@param name string "" takes the place's label away
---@param note? string
function labels.change(place, name, note)
  local store, line = labels.store(), line_of(place, name, note)
  if store.owner then return tasks.atomic(apply, store, line) end
  services.ask("label", { identity = store.game, line = line, since = store.bytes })
  stored(true)
end

return labels
