-- The file transport. Lua cannot list a folder, so clients take turns at one inbox file.

local import = ...
local clock = import("base.clock")
local files = import("base.files")
local home = import("base.home")
local limits = import("base.limits")
local audit = import("link.audit")
local presence = import("link.presence")
local wire = import("link.wire")

local GIVE_UP_SECONDS = 10
-- The waker takes its time-out in whole milliseconds, and answers in tenths, one byte each.
local LONGEST_WAIT_MS = 25

---@param deliver fun(message: table, respond: fun(message: table))
---@return Channel
return function(deliver)
  local inbox, staging = presence.file("inbox"), presence.file("outbox")
  ---@type {name: string, packet: string, born: integer}[]
  local unsent = {}
  ---The pipes to a client's waker process, which stands in for the sleep that Lua lacks.
  ---@type file*?, file*?
  local bell, wake
  ---The last packet read, if it could not be deleted.
  ---@type string?
  local stuck

  local function detach()
    if bell then bell:close() end
    if wake then wake:close() end
    bell, wake = nil, nil
  end

  ---@return file*? wake
  ---@return file*? bell
  local function open_windows_pipes()
    local name = files.read(presence.file("wake")) or ""
    if not name:find("^%x+$") then return end
    local pipe = [[\\.\pipe\emulua-]] .. name
    return io.open(pipe .. "-wake", "rb"), (io.open(pipe .. "-bell", "wb"))
  end

  -- Opening a pipe for one direction blocks until the other end is open, so a two-way handle comes first.
  -- Read-only, the pipe then ends when the waker does, and the emulator can never hang on it.
  ---@return file*? wake
  ---@return file*? bell
  local function open_pipes()
    local both <close> = io.open(presence.file("wake"), "r+b")
    if both then return io.open(presence.file("wake"), "rb"), (io.open(presence.file("bell"), "r+b")) end
  end

  local function attach()
    wake, bell = (home.windows and open_windows_pipes or open_pipes)()
    if bell and wake then bell:setvbuf("no") else detach() end
  end

  -- A reply moves in from another folder, under a fresh name: watchdog stalls on renames within its
  -- folder, and Windows refuses an existing target. A failure is tried again at the next poll.
  local function flush()
    while unsent[1] do
      local reply = unsent[1]
      local sent = files.write(staging, reply.packet) and os.rename(staging, home.replies .. reply.name)
      if not sent and clock.seconds() - reply.born < GIVE_UP_SECONDS then return end
      table.remove(unsent, 1)
    end
  end

  ---@param message table
  local function respond(message)
    local name = ("%s.%s.%d"):format(presence.boot, message.tag, message.part)
    table.insert(unsent, { name = name, packet = wire.encode(message), born = clock.seconds() })
    flush()
  end

  local channel = {}

  function channel.close()
    detach()
    os.remove(presence.file("wake"))
    os.remove(presence.file("bell"))
  end

  function channel.poll()
    flush()
    local data = files.read(inbox, stuck and #stuck + 1)
    if not data then
      stuck = nil
      return false
    end
    if stuck and data ~= stuck then
      stuck = nil
      return channel.poll()
    end
    local seen = stuck
    stuck = not os.remove(inbox) and data or nil
    if seen then return false end
    local message, problem = wire.decode(data)
    if not message or #data > limits.request_bytes then
      audit.echo("emulua ignored a request: " .. (problem or "it is incomplete or too large"))
      return false
    end
    if not wake then attach() end
    deliver(message, respond)
    return true
  end

  function channel.can_wait()
    return wake ~= nil
  end

  function channel.wait(ms)
    bell:write(string.char(math.min(ms, LONGEST_WAIT_MS)))
    local tenths = wake:read(1)
    if tenths then clock.slept(tenths:byte() / 10000) else detach() end
  end

  return channel
end
