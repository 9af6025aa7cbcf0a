-- The snippets' globals. What they assign lasts in `env`; what they are given lies behind it, so
-- `print = nil` brings the original back.

local import = ...
local host = import("base.host")
local text = import("base.text")
local audit = import("link.audit")
local output = import("runtime.output")
local tasks = import("runtime.tasks")
local workspace = import("runtime.workspace")
local random = import("sandbox.random")
local render = import("values.render")

local environment = {}

---@param piece string
---@param ends? boolean a line ends after it
function environment.write(piece, ends)
  output.write(piece, text.line(tasks.current.origin.label, 40), ends)
end

---@return string
local function print_values(...)
  local line = render.values(table.pack(...), "\t", output.room())
  environment.write(line, true)
  return line
end

---For an emulator's own log function: the reply gets the line, and the console a short form.
function environment.log(...)
  audit.echo(print_values(...))
end

---Begin with fresh globals.
---@param mcp table the library
function environment.start(mcp)
  local given, native = {}, {}
  local env = setmetatable({}, { __index = given })
  import("sandbox.stdlib").expose(given, env, environment.write)
  if host.adapter.expose then host.adapter.expose(native) end
  for name, value in pairs(native) do given[name] = value end
  function given.print(...) print_values(...) end
  given.warn, given._G = given.print, env
  given.mcp = mcp
  workspace.env, workspace.given, workspace.native = env, given, native
  random.randomseed()
end

---The names of the globals that snippets have made.
---@return string[]
function environment.own_names()
  local names = {}
  for name in next, workspace.env do
    if type(name) == "string" then names[name] = true end
  end
  return text.sorted_keys(names)
end

-- A table with more members than this is data, not a library.
local MOST_MEMBERS = 300

---Every name in a table of globals, down to the members of its tables.
---@param globals table
---@param names table<string, true>
local function gather(globals, names)
  for name, value in next, globals do
    if type(name) == "string" and name ~= "_G" then
      names[name] = true
      local left = MOST_MEMBERS
      for key in next, type(value) == "table" and value or {} do
        if type(key) == "string" then names[name .. "." .. key] = true end
        left = left - 1
        if left == 0 then break end
      end
    end
  end
end

---@param native_only? boolean
---@return string[]
function environment.names(native_only)
  local names = {}
  gather(native_only and workspace.native or workspace.given, names)
  if not native_only then gather(workspace.env, names) end
  for _, name in ipairs(host.adapter.names and tasks.on_host(host.adapter.names) or {}) do names[name] = true end
  return text.sorted_keys(names)
end

return environment
