-- `mcp`: names and notes that last for this game.

local import = ...
local files = import("base.files")
local interrupts = import("base.interrupts")
local text = import("base.text")
local map = import("machine.map")
local places = import("machine.places")
local symbols = import("machine.symbols")
local index = import("machine.symbols.index")
local labels = import("machine.symbols.labels")
local work = import("mcp.files")
local formats = import("mcp.labels.formats")
local output = import("runtime.output")
local sandbox = import("sandbox.policy")
local check = import("values.check")

interrupts.allow()

local library = {}

local NAME_BYTES, NOTE_BYTES = 100, 1000

---@param afresh? boolean
---@return LabelStore
local function usable_store(afresh)
  local store = labels.store(afresh)
  return store.problem and error(store.problem, 0) or store
end

---A label keeps the bank that is there now, and is the same for every mirror.
---@param value any
---@return Place
local function pinned(value)
  local place = places.of(value, 1)
  local region, offset = places.behind(place)
  if region then return { region = region, offset = offset } end
  region, offset = index.fixed(place.address)
  return { address = region and offset and map.address_of(region, offset) or place.address }
end

---The rule is Mesen's, the strictest of those who read an export. No other form of place fits it.
---@param name any
local function check_name(name)
  if type(name) == "string" and #name <= NAME_BYTES and string.find(name, "^[A-Za-z_@][A-Za-z0-9_@]*$") then return end
  error(("%s cannot be a label: a name has up to %d of A-Z, a-z, 0-9, _ and @, and no digit first. Other text goes"
    .. " in the note, and false removes a label"):format(check.show(name), NAME_BYTES), 0)
end

---@param note any
local function check_note(note)
  if #check.type(note, "a note", "string") > NOTE_BYTES or not text.is_text(note) then
    error(("a note must be UTF-8 text of at most %d bytes"):format(NOTE_BYTES), 0)
  end
end

---@param named Named
---@param seen? table
---@return {place: string, name: string, note?: string}
local function row_of(named, seen)
  local place = { address = named.address, region = named.region, offset = named.offset }
  return places.attach({ place = places.describe(place, seen), name = named.name, note = named.note }, place)
end

---@param value any a place
---@param name? string|false false removes its label
---@param note? string it is kept when left out, and "" removes it
---@return table|boolean
function library.label(value, name, note)
  local place = pinned(value)
  if name == nil and note == nil then
    local named = symbols.at(places.of(value, 1).address, place.region, place.offset)
    return named and row_of(named) or false
  end
  if name then check_name(name) end
  if note ~= nil then check_note(note) end
  local known = usable_store(true).names
  local old = index.get(known, index.position(place))
  if name == false then
    if old then labels.change(place, "") end
    return old ~= nil
  end
  name = name or old and old.name
    or error(("%s has no label yet; give a name with the note"):format(places.describe(place)), 0)
  local moved = (known.places[name] or {})[1]
  note = note or old and old.note or moved and moved.note or ""
  if not (old and old.name == name and (old.note or "") == note) then labels.change(place, name, note) end
  if moved and moved ~= old then
    output.notice(("the label %s was moved from %s"):format(name, places.describe(moved)))
  end
  return row_of({ address = place.address, region = place.region, offset = place.offset, name = name,
    note = note ~= "" and note or nil })
end

---An assembler's file of that name is not for an export to replace.
---@param file string
---@param format LabelFormat
---@param store LabelStore
local function require_own(file, format, store)
  for line in string.gmatch(files.read(sandbox.path(file, "read"), 0) and work.read(file) or "", "[^\r\n]+") do
    if not store.ever[string.match(line, format.name)] then
      error(("%s is there already, and holds more than this game's labels; export to another name")
        :format(check.show(file)), 0)
    end
  end
end

---@param file string
---@param format LabelFormat
---@return string path
local function export(file, format)
  local store, lines, left_out, seen = usable_store(), {}, {}, {}
  if not store.owner then require_own(file, format, store) end
  for _, named in ipairs(labels.list(store.names)) do
    local line = format.line(named, seen)
    table.insert(line and lines or left_out, line or named.name)
  end
  local lack = left_out[1]
    and ("%d label(s) lie where that format cannot name, such as %s"):format(#left_out, left_out[1])
  if not lines[1] then error("there is nothing to export: " .. (lack or "this game has no labels"), 0) end
  if lack then output.notice(lack .. ", and were left out") end
  return work.save(file, table.concat(lines, "\n") .. "\n")
end

---@param pattern? string a Lua pattern for the name or the note, or a file to export to
---@return table[]|string
function library.labels(pattern)
  pattern = check.type(pattern or "", "the pattern", "string")
  local format = formats[pattern:sub(-4):lower():match("^%.(...)")]
  if format then return export(pattern, format) end
  local rows, seen = {}, {}
  for _, named in ipairs(labels.list(usable_store().names)) do
    local matches = named.name:find(pattern) or named.note and named.note:find(pattern)
    if matches then rows[#rows + 1] = row_of(named, seen) end
  end
  return rows
end

return library
