-- The copies of battery memory that `emulua saves` lists. docs/saves.md describes the files.

local import = ...
local files = import("base.files")
local home = import("base.home")
local host = import("base.host")
local limits = import("base.limits")
local text = import("base.text")

---@class Copy
---@field day string
---@field digest string
---@field maker "person"|"snippet"
---@field line string as it stands in the index

local copies = {}

local ALWAYS_KEPT = 10

---@param path string
---@return Copy[] oldest first
local function read_index(path)
  local list = {}
  for line in (files.read(path) or files.read(path .. ".old") or ""):gmatch("[^\r\n]+") do
    local day, digest, maker = line:match("^(%S+)T%S+\t(%x+)\t(%a+)\t")
    if day then list[#list + 1] = { day = day, digest = digest, maker = maker, line = line } end
  end
  return list
end

---Snippets' saves go first, then the person's, and last the first copy of each day; within each, the oldest.
---@param list Copy[]
---@return integer
local function next_to_go(list)
  local chosen, least, days = 1, math.huge, {}
  for index = 1, #list - ALWAYS_KEPT do
    local copy = list[index]
    local worth = not days[copy.day] and 3 or copy.maker == "person" and 2 or 1
    days[copy.day] = true
    if worth < least then chosen, least = index, worth end
  end
  return chosen
end

---@param done boolean?
---@param problem string?
local function require_written(done, problem)
  if done then return end
  error(("no copy of the battery save could be written to %s (%s), so the game was left alone")
    :format(home.saves, files.cause(tostring(problem))), 0)
end

---Have this content on disk, or raise.
---@param content string
---@param digest string
---@param maker "person"|"snippet"
function copies.keep(content, digest, maker)
  local prefix = home.saves .. host.game_key()
  local function path(of) return ("%s.%s.sav"):format(prefix, of) end
  local list, stored = read_index(prefix .. ".txt"), files.read(path(digest)) == content
  if not stored then require_written(files.replace(path(digest), content)) end
  local today = os.date("%Y-%m-%d") --[[@as string]]
  for index, copy in ipairs(list) do
    if copy.digest == digest then
      if copy.day == today and (copy.maker == "person" or maker == "snippet") then return end
      -- An earlier day's entry stays, as it may be the first of that day.
      if copy.day == today then table.remove(list, index) end
    end
  end
  list[#list + 1] = { day = today, digest = digest, maker = maker, line = table.concat({ os.date("%Y-%m-%dT%H:%M:%S"),
    digest, maker, not host.game().hidden_save and os.getenv("EMULUA_SAVE") or "",
    (text.line(host.game().rom, 200):gsub("\t", " ")) }, "\t") }
  local dropped, lines, needed = {}, {}, {}
  while #list > limits.battery_copies do dropped[#dropped + 1] = table.remove(list, next_to_go(list)) end
  for index, copy in ipairs(list) do lines[index], needed[copy.digest] = copy.line .. "\n", true end
  require_written(files.replace(prefix .. ".txt", table.concat(lines)))
  for _, copy in ipairs(dropped) do
    if not needed[copy.digest] then os.remove(path(copy.digest)) end
  end
end

return copies
