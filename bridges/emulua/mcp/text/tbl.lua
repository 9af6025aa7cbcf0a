-- Decodes a game's bytes to text. The client reads .tbl files for it, in emulua/services/tbl.py.

local import = ...
local interrupts = import("base.interrupts")
local output = import("runtime.output")
local services = import("runtime.services")

interrupts.allow()

local tbl = {}

---How some of the bytes after an entry are read. It also ends at bytes that its table lacks.
---@class TblStep
---@field table? string without one, bytes are shown raw
---@field count? integer it ends after so many entries
---@field stop? string it ends with these bytes

---@class TblEntry
---@field text? string
---@field steps? TblStep[]
---@field returns? boolean it ends the step that it is read in
---@field ends? boolean
---@field breaks? boolean

---@class Tbl
---@field tables table<string, table<string, TblEntry>> by name, and then by the bytes that they stand for
---@field start string the table in which text begins
---@field longest integer bytes in the longest key

local MOST_KEPT, MOST_REPORTED = 16, 3

---The latest used first. A callback cannot ask the client, so it depends on these.
---@type {data: string, parsed: Tbl}[]
local kept = {}

---@param data string
---@return Tbl
local function ask(data)
  local parsed = services.ask("tbl", { data = data })
  if parsed.guess then
    output.notice(("the .tbl file was read as %s; if its text looks wrong, save it as UTF-8"):format(parsed.guess))
  end
  if parsed.skipped_count > 0 then
    local shown = math.min(#parsed.skipped, MOST_REPORTED)
    output.notice(("skipped %d line(s) of the .tbl file: %s%s"):format(parsed.skipped_count,
      table.concat(parsed.skipped, "; ", 1, shown), parsed.skipped_count > shown and "; ..." or ""))
  end
  return parsed
end

---@param data string a .tbl file's content
---@return Tbl
function tbl.parse(data)
  local found
  for index, known in ipairs(kept) do
    if known.data == data then
      found = table.remove(kept, index)
      break
    end
  end
  found = found or { data = data, parsed = ask(data) }
  table.insert(kept, 1, found)
  kept[MOST_KEPT + 1] = nil
  return found.parsed
end

---@param map table<integer, string> the text of each byte
---@return Tbl
function tbl.of(map)
  local entries = {}
  for byte, text in pairs(map) do entries[string.char(byte)] = { text = text } end
  return { tables = { main = entries }, start = "main", longest = 1 }
end

---@param entries table<string, TblEntry>
---@param bytes string as many as the longest key has
---@return TblEntry?
---@return integer length
local function longest_match(entries, bytes)
  for length = #bytes, 1, -1 do
    local entry = entries[bytes:sub(1, length)]
    if entry then return entry, length end
  end
  return nil, 1
end

---Decodes up to and including the first end token. Unknown bytes, and parameters, come out as "<XX>".
---@param mapping Tbl
---@param bytes string
---@return string
function tbl.decode(mapping, bytes)
  local pieces, at = {}, 1
  ---The steps still to come, the current one last.
  ---@type TblStep[]
  local stack = { { table = mapping.start } }
  while at <= #bytes do
    local step = stack[#stack]
    local entry, length = longest_match(mapping.tables[step.table] or {}, bytes:sub(at, at + mapping.longest - 1))
    if step.stop and bytes:sub(at, at + #step.stop - 1) == step.stop then
      at, stack[#stack] = at + #step.stop, nil
    elseif not entry and step.table and stack[2] then
      stack[#stack] = nil
    else
      entry = entry or { text = ("<%02X>"):format(bytes:byte(at)) }
      pieces[#pieces + 1], at = (entry.text or "") .. (entry.breaks and "\n" or ""), at + length
      if entry.ends then break end
      step.count = step.count and step.count - 1
      if stack[2] and (step.count == 0 or entry.returns) then stack[#stack] = nil end
      local steps = entry.steps or {}
      for index = #steps, 1, -1 do
        stack[#stack + 1] = { table = steps[index].table, count = steps[index].count, stop = steps[index].stop }
      end
    end
  end
  return table.concat(pieces)
end

return tbl
