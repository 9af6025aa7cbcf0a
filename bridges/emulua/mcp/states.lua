-- `mcp`: screenshots, recordings and states. Named states are files in emulua's own folder.

local import = ...
local files = import("base.files")
local home = import("base.home")
local host = import("base.host")
local limits = import("base.limits")
local text = import("base.text")
local capabilities = import("machine.capabilities")
local machine = import("machine.state")
local loaded_states = import("runtime.loaded_states")
local output = import("runtime.output")
local services = import("runtime.services")
local tasks = import("runtime.tasks")
local workspace = import("runtime.workspace")
local scratch = import("sandbox.scratch")
local check = import("values.check")
local marks = import("values.marks")
local msgpack = import("values.msgpack")

local states = {}

local NAME_BYTES = 40
-- Lua cannot list a folder, so this names each state file, for the limit and for clear refusals.
local INDEX = "index.txt"

local SIDES = { "x", "y", "width", "height" }

---@param part table by position or by name; or a sprite
---@return table
local function box_of(part)
  local box = {}
  for index, name in ipairs(SIDES) do
    box[name] = check.integer(part[name] or part[index], "the part's " .. name, index > 2 and 1 or -0x1000, 0x1000)
  end
  return box
end

---@param part? table|string of the screen; or a picture that the snippet has
function states.screenshot(part)
  local box = type(part) == "table" and box_of(part)
  if part ~= nil and not box and (type(part) ~= "string" or part:sub(1, 4) ~= "\x89PNG") then
    error("mcp.screenshot takes no argument, {x, y, width, height}, or the bytes of a PNG; the picture comes with the"
      .. " reply", 0)
  end
  local png = not box and part
  if not png then capabilities.require("pictures") end
  png = png or machine.picture() or error("this emulator draws no picture; one that emulua launches does", 0)
  if box then
    box.picture = msgpack.bytes(png --[[@as string]])
    png = services.ask("crop", box)
  end
  output.picture(png --[[@as string]], tasks.current.origin.call.roomy)
end

---@param file string
---@param use Use
---@return string
local function path(file, use)
  return home.root .. scratch.locate("states", file, use)
end

---@param name any
---@return string prefix the same for every ROM and emulator
---@return string file
function states.file_name(name)
  name = math.type(name) == "integer" and tostring(name) or check.type(name, "a state's name", "string")
  if #name == 0 or #name > NAME_BYTES then error(("a state's name takes 1 to %d bytes"):format(NAME_BYTES), 0) end
  local prefix = text.file_safe(name) .. "@"
  return prefix, prefix .. host.game_key() .. ".state"
end

---@param file string
---@param length? integer
---@return string? data
local function read(file, length)
  return files.read(path(file, "read"), length) or files.read(path(file .. ".old", "read"), length)
end

---@param file string
local function add_to_index(file)
  local index = files.read(path(INDEX, "read")) or ""
  if ("\n" .. index):find("\n" .. file .. "\n", 1, true) then return end -- A deleted state leaves its line.
  if select(2, index:gsub("\n", "")) >= limits.states then
    local count
    index = index:gsub("([^\n]*)\n", function(old) return not files.read(path(old, "read"), 0) and "" or nil end)
    index, count = index:gsub("\n", "\n")
    if count >= limits.states then
      error(("there are already %d saved states; reuse a name, use mcp.states{delete = name}, or delete files in %s")
        :format(count, home.states), 0)
    end
    files.replace(path(INDEX, "write"), index)
  end
  files.write(path(INDEX, "update"), file .. "\n", "ab")
end

---@param name any
---@param state State
function states.store(name, state)
  local _, file = states.file_name(name)
  local data = machine.encode(state)
  if not files.read(path(file, "read"), 0) then add_to_index(file) end
  local saved, problem = files.replace(path(file, "write"), data)
  if not saved then error(("the state could not be saved: %s"):format(problem), 0) end
end

---@param name string
---@return State? state of this game, unless there is none or it is damaged
function states.stored(name)
  local whole, state = pcall(machine.decode, read((select(2, states.file_name(name)))))
  return whole and state or nil
end

---@param name? string without one, the state stays in memory, which is quicker
function states.save_state(name)
  if name ~= nil then states.store(name, machine.save()) else workspace.unnamed_state = machine.save() end
  loaded_states.note(tostring(name or ""))
end

---Have a replay find a state that the recorded calls loaded. One for another ROM or emulator gives way to this one's.
---@param data string
function states.provide(data)
  local state = machine.decode(data)
  local name, fits = state.name, state.emulator == host.emulator() and state.rom_hash == host.game().rom_hash
  state.name = nil
  if name == "" then
    workspace.unnamed_state = state
  elseif fits or not read(select(2, states.file_name(name)), 0) then
    states.store(name, state)
  end
end

---@return fun(): string? file
local function indexed()
  return string.gmatch(files.read(path(INDEX, "read")) or "", "[^\n]+")
end

---@return string[] names of this game's states, oldest first
local function list()
  local ending, names, seen = "@" .. host.game_key() .. ".state", {}, {}
  for file in indexed() do
    if file:sub(-#ending) == ending and not seen[file] and read(file, 0) then
      seen[file] = true
      names[#names + 1] = file:sub(1, -#ending - 1):gsub("%%(%x%x)", function(hex)
        return string.char(tonumber(hex, 16))
      end)
    end
  end
  return names
end

---@param name any
local function refuse_unknown(name)
  local names = list()
  error(("no state is named %s; this game has: %s")
    :format(check.show(name), names[1] and table.concat(names, ", ", math.max(#names - 19, 1)) or "none"), 0)
end

---Another game's state of this name is passed on, to be refused for what it is; best, another build's of this game.
---@param name any
---@return State
local function find(name)
  local prefix, file = states.file_name(name)
  local data, of_other_build = read(file), nil
  if data then return machine.decode(data) end
  for other in indexed() do
    local found = other:sub(1, #prefix) == prefix and read(other)
    if found then
      local whole, state = pcall(machine.decode, found)
      data, of_other_build = found, whole and machine.is_other_build(state) and state or of_other_build
    end
  end
  if not data then refuse_unknown(name) end
  return of_other_build or machine.decode(data --[[@as string]])
end

---@param name any
local function delete(name)
  local _, file = states.file_name(name)
  if not read(file, 0) then refuse_unknown(name) end
  for _, each in ipairs({ file .. ".old", file }) do
    local removed, problem, code = os.remove(path(each, "write"))
    if not removed and code ~= files.NO_SUCH_FILE then
      error(("the state could not be deleted: %s"):format(files.cause(problem --[[@as string]])), 0)
    end
  end
end

---@param options? {delete?: string}
---@return string[] names of those that are left
function states.states(options)
  local unwanted = check.options(options, "delete").delete
  if unwanted ~= nil then delete(unwanted) end
  return list()
end

---@param name? string
---@param options? {save?: "keep"|"restore"}
function states.load_state(name, options)
  if type(name) == "table" and options == nil then name, options = nil, name end
  local save = check.options(options, "save").save
  local state = name ~= nil and find(name) or workspace.unnamed_state or error("no state was saved without a name", 0)
  name = tostring(name or "")
  loaded_states.note(name, function() return machine.encode(state, name) end)
  machine.load(state, save, tasks.current.origin.call.any_rom)
end

---@type table<table, State>
local snapshots = setmetatable({}, { __mode = "k" })

---@return table snapshot
function states.snapshot()
  local snapshot = {}
  snapshots[snapshot], marks.opaque[snapshot] = machine.save(), "snapshot"
  return snapshot
end

---@param snapshot table
---@param options? {save?: "keep"|"restore"}
function states.restore(snapshot, options)
  local state = snapshots[snapshot] or error(("mcp.restore takes what mcp.snapshot gave, not %s; mcp.load_state takes"
    .. " a name"):format(check.show(snapshot)), 0)
  machine.load(state, check.options(options, "save").save)
end

---@param name string
---@param action integer|function
---@return string path
function states.record(name, action)
  return import("mcp.states.record")(name, action)
end

return states
