-- What BizHawk is called, how its API is reached, and its console. The other files here add to this table.

local import = ...

local registry = debug.getregistry()

---@type Adapter
local adapter = {
  kind = "bizhawk",
  name = "BizHawk",
  version = client.getversion(),
  frame_event = "onframeend",
  stands_still = true,
  log_seconds = 1,
  states_need = "frame",
  hooks_match_start = true,
  sockets = import("link.luasocket") or nil,
  quit = function() client.exit() end,
  hints = {
    { "change its ROM", "Mesen and mGBA do, and so may another core (Config > Preferred Cores)" },
    { "field 'u?n?pause'", "pausing is client.pause() and client.unpause(); mcp.hold() is exact" },
    { "not allowed during", "BizHawk cannot do that between two instructions: mcp.wait(1) ends the frame first" },
  },
}


---@param exception any
---@return string
local function message_of(exception)
  return (exception.InnerException or exception).Message
end

---@return any
local function newest_object()
  local newest = -1
  for index in pairs(registry.luaNet_objects) do newest = math.max(newest, index) end
  return registry.luaNet_objects[newest]
end

-- Before 2.11, a .NET exception thrown in a coroutine is left on the main thread's stack, where it fails
-- every later call, and the caller gets junk. It is still the newest .NET object that Lua has seen.
---@param ok boolean
---@return boolean ok
---@return any ...
local function explain(ok, ...)
  if ok then return true, ... end
  local raised, main = ..., registry[1]
  if coroutine.status(main) == "suspended" then
    raised = select(2, pcall(newest_object))
    coroutine.close(main)
  elseif type(raised) ~= "userdata" then
    return false, raised
  end
  local known, message = pcall(message_of, raised)
  return false, "BizHawk refused the call: " .. (known and type(message) == "string" and message or "a .NET exception")
end

function adapter.invoke(fn, ...)
  return explain(pcall(fn, ...))
end

-- Each write rebuilds the whole text box, at a cost that grows with its content, so old lines are cleared.

local MOST_LINES, KEPT_LINES = 200, 40
local shown = {}

function adapter.log(lines)
  table.move(lines, 1, #lines, #shown + 1, shown)
  if #shown > MOST_LINES then
    console.clear()
    shown = table.move(shown, #shown - KEPT_LINES + 1, #shown, 1, {})
    lines = shown
  end
  console.log(table.concat(lines, "\n"))
end

return adapter
