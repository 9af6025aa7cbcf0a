-- What mGBA is called, and how its API is reached. The other files here add to this table.

local import = ...
local boot = import("boot")

local registry = debug.getregistry()

-- Only 0.11 has these, and on 0.10 a neighbour may have globals of the same names.
for name in ("system image canvas input storage"):gmatch("%S+") do
  if type(_G[name]) ~= "userdata" then _G[name] = nil end
end

---@class MgbaAdapter: Adapter
local adapter = {
  kind = "mgba",
  name = "mGBA",
  version = system and system.version or "0.10",
  frame_event = "frame",
  stands_still = true,
  whole_instructions = true,
  windowless = emulua_flat_out ~= nil, -- The embedded host defines it.
  main_thread_only = not coroutine.wrap(pcall)(function() return C.PLATFORM end),
  hints = {
    { "method 'set%a+point'", "that came with mGBA 0.11; mcp.who_writes and mcp.run_until work here" },
    { "invoking failed.*\n.*[%w_]%.[%w_]+%(", "mGBA's methods take a colon, as in emu:read8(address), and"
      .. " exactly their own arguments" },
    { "invoking failed", "wrong number or type of arguments; even an extra nil counts, and so does the"
      .. " second value of assert(x, message)" },
    { "Invalid object", "that object belonged to a game that has been closed or reset; get it again from `emu`" },
    { "Invalid key", 'that object has no such member; mcp.help("native") lists them' },
  },
}

-- A callback that fires inside an API call clears mGBA's context on its way out, and the caller
-- would lose the API.
---@return any ...
function adapter.restore_context(context, ...)
  registry.mCtx = context
  return ...
end

function adapter.invoke(fn, ...)
  return adapter.restore_context(registry.mCtx, pcall(fn, ...))
end

function adapter.log(lines)
  console:log(table.concat(lines, "\n"))
end

function adapter.turbo(on)
  boot.shared.emulua_flat_out = on
end

function adapter.quit()
  if adapter.windowless then os.exit(0) end
end

return adapter
