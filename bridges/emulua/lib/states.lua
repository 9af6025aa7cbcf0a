-- `mcp`: screenshots and saved states. Named states are files in emulua's own folder.

local import = ...
local check = import("lib.check")
local files = import("files")
local home = import("home")
local host = import("host")
local limits = import("limits")
local machine = import("lib.machine")
local output = import("output")
local tasks = import("tasks")

local states = {}

local NAME_BYTES = 40
-- Lua cannot list a folder, so this names each state file, for the limit and for clear refusals.
local INDEX = home.states .. "index.txt"

---@type State?
local unnamed

---@param png? string a picture that the snippet has, instead of the current frame
function states.screenshot(png)
  if png ~= nil and (type(png) ~= "string" or png:sub(1, 4) ~= "\x89PNG") then
    error("mcp.screenshot takes no argument, or the bytes of a PNG; the picture comes with the reply", 0)
  end
  png = png or machine.picture() or error("this emulator draws no picture; one that emulua launches does", 0)
  output.picture(png, tasks.current.origin.call.roomy)
end

---Safe in any file system, whether or not it tells upper from lower case.
---@param s string
---@return string
local function escape(s)
  return (s:gsub("[^a-z0-9_-]", function(char) return ("%%%02X"):format(char:byte()) end))
end

---@param name any
---@return string prefix the same for every ROM and emulator
---@return string file
local function file_name(name)
  name = math.type(name) == "integer" and tostring(name) or check.type(name, "a state's name", "string")
  if #name == 0 or #name > NAME_BYTES then error(("a state's name takes 1 to %d bytes"):format(NAME_BYTES), 0) end
  local prefix = escape(name) .. "@"
  return prefix, ("%s%s-%s.state"):format(prefix, escape(machine.emulator():lower()),
    escape(host.game().rom_hash:lower():sub(-12)))
end

---@param file string
---@return string? data
local function read(file)
  return files.read(home.states .. file) or files.read(home.states .. file .. ".old")
end

---@param file string
local function add_to_index(file)
  local index = files.read(INDEX) or ""
  if select(2, index:gsub("\n", "")) >= limits.states then
    local count
    index = index:gsub("([^\n]*)\n", function(old) return not files.read(home.states .. old, 0) and "" or nil end)
    index, count = index:gsub("\n", "\n")
    if count >= limits.states then
      error(("there are already %d saved states; reuse a name, or delete files in %s"):format(count, home.states), 0)
    end
    files.replace(INDEX, index)
  end
  files.write(INDEX, file .. "\n", "ab")
end

---@param name? string without one, the state stays in memory, which is quicker
function states.save_state(name)
  if name == nil then
    unnamed = machine.save()
    return
  end
  local _, file = file_name(name)
  local data = machine.encode(machine.save())
  if not files.read(home.states .. file, 0) then add_to_index(file) end
  local saved, problem = files.replace(home.states .. file, data)
  if not saved then error(("the state could not be saved: %s"):format(problem), 0) end
end

---@param name any
---@return State
local function find(name)
  local prefix, file = file_name(name)
  local data, known = read(file), {}
  for other in (not data and files.read(INDEX) or ""):gmatch("[^\n]+") do
    -- Another game's state of this name is passed on, to be refused for what it is.
    data = other:sub(1, #prefix) == prefix and read(other) or data
    if other:match("@.*") == file:match("@.*") then known[#known + 1] = other:match("[^@]*") end
  end
  if data then return machine.decode(data) end
  local names = table.concat(known, ", ", math.max(#known - 19, 1)):gsub("%%(%x%x)", function(hex)
    return string.char(tonumber(hex, 16))
  end)
  error(("no state is named %s; this game has: %s"):format(check.show(name), known[1] and names or "none"), 0)
end

---@param name? string
function states.load_state(name)
  local state = name ~= nil and find(name) or unnamed or error("no state was saved without a name", 0)
  machine.load(state, tasks.current.origin.call.any_rom)
end

return states
