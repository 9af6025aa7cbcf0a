-- `mcp`: long replies, what is connected, and how to use it. The help's text is in ../help.

local import = ...
local host = import("base.host")
local text = import("base.text")
local presence = import("link.presence")
local capabilities = import("machine.capabilities")
local paging = import("mcp.replies.paging")
local compile = import("runtime.compile")
local tasks = import("runtime.tasks")
local workspace = import("runtime.workspace")
local environment = import("sandbox.environment")
local sandbox = import("sandbox.policy")
local check = import("values.check")

local replies = { more = paging.more, last = paging.last }

local NAMES_BYTES = 4000

---@return table
function replies.info()
  local adapter, game = host.adapter, host.loaded or {}
  local recorded = workspace.recorded or { id = presence.card.id, version = adapter.version,
    windowless = adapter.windowless == true }
  return { emulator = adapter.kind, version = recorded.version, id = recorded.id, system = game.system,
    core = game.core, rom = game.rom, rom_hash = game.rom_hash, windowless = recorded.windowless,
    capabilities = recorded.capabilities or capabilities.all(), sandboxed = not sandbox.lifted(),
    work_folder = sandbox.work_folder() }
end

---@param file string
---@return string
local function help_file(file)
  return (import("boot").text_of("help/" .. file .. ".md"):gsub("\r", ""))
end

---The native API's names, grouped by what they belong to.
---@param only? string
---@return table<string, string[]>
local function native_groups(only)
  local groups = {}
  for _, name in ipairs(environment.names(true)) do
    local owner, member = name:match("^(.*[.:])(.*)$")
    if owner and (not only or owner:sub(1, -2) == only) then
      groups[owner] = groups[owner] or {}
      table.insert(groups[owner], member)
    end
  end
  return groups
end

---@param groups table<string, string[]>
---@return string
local function list_groups(groups)
  local owners, rows = text.sorted_keys(groups), {}
  for index, owner in ipairs(owners) do rows[index] = ("%s %s"):format(owner, table.concat(groups[owner], " ")) end
  local all = table.concat(rows, "\n")
  if #all <= NAMES_BYTES or #owners == 1 then return all end
  return ("%s\nmcp.help(\"%s\") lists one library's names."):format(table.concat(owners, " "):gsub("[.:]", ""),
    owners[1]:sub(1, -2))
end

---@param topic? string a section, a function of `mcp`, "native", or a native library
---@return string
function replies.help(topic)
  local manual = help_file("mcp")
  if topic == nil then return (manual:match("^(.-)\n\n## ")) end
  local name, topics = tostring(topic):gsub("^mcp%.", ""), {}
  if name == "native" or name:lower() == host.adapter.kind then
    if not host.adapter.expose then
      return import("boot").has(("help/%s.md"):format(host.adapter.kind)) and help_file(host.adapter.kind)
        or ("%s has no API of its own here"):format(host.adapter.name)
    end
    return ("%s\nNames in this %s:\n%s"):format(help_file(host.adapter.kind), host.adapter.name,
      list_groups(native_groups()))
  end
  local mentioned
  for title, body in (manual .. "\n## "):gsub("\n## ", "\0\1"):gmatch("\1([^\n]+)\n([^\0]*)") do
    local section = ("## %s\n%s"):format(title, body)
    if title == name:lower() then return section end
    if body:find("\n- `mcp." .. name .. "(", 1, true) then mentioned = mentioned or section end
    topics[#topics + 1] = title
  end
  local groups = native_groups(name:match("^[%w_]+"))
  return mentioned or next(groups) and list_groups(groups)
    or error(("no help on %s; topics: %s, native, or a function's name"):format(text.quote(text.head(name, 40)),
      table.concat(topics, ", ")), 0)
end

---Run code as a call of its own would be run; exported scripts are made of these.
---@param code string
---@param description? string
---@return any ...
function replies.run(code, description)
  local task = tasks.current
  local outer = task.origin
  if description ~= nil then check.type(description, "the description", "string") end
  local chunk, problem = compile(check.type(code, "the code", "string"), outer.call.seq, workspace.env)
  local _ <close> = tasks.defer(function() task.origin = outer end)
  task.origin = { call = outer.call, part = {}, label = description or outer.label, unsafe = outer.unsafe }
  return (chunk or error(problem, 0))()
end

return replies
