-- The `Sockets` primitives on LuaSocket's C core, for any emulator that can load it.

local loaded, core = pcall(require, "socket.core")
if not loaded then return false end

local CHUNK = 256 * 1024

---@type Sockets
local sockets = { time = core.gettime }

function sockets.listen(port)
  local listener = (core.tcp4 or core.tcp)()
  if not listener then return nil end
  if listener:bind("127.0.0.1", port) and listener:listen(16) then
    listener:settimeout(0)
    return listener
  end
  listener:close()
end

function sockets.accept(listener)
  local connection = listener:accept()
  if connection then
    connection:settimeout(0)
    connection:setoption("tcp-nodelay", true)
  end
  return connection
end

function sockets.receive(connection)
  local data, problem, partial = connection:receive(CHUNK)
  if data or partial ~= "" then return data or partial end
  return problem == "timeout" and "" or nil
end

function sockets.send(connection, data)
  local sent, problem, partial = connection:send(data)
  return math.tointeger(sent or problem == "timeout" and partial or nil)
end

function sockets.wait(connection, ms)
  return core.select({ connection }, nil, ms / 1000)[1] ~= nil
end

function sockets.close(connection)
  connection:close()
end

return sockets
