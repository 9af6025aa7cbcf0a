-- Both channels as one: polls them, and sleeps on the one that spoke last.

local import = ...
local clock = import("base.clock")
local host = import("base.host")

---@class Channel
---@field poll fun(): boolean whether anything happened
---@field can_wait fun(): boolean
---@field wait fun(ms: integer) sleeps, but wakes early for a request
---@field close fun()
---@field port? integer

local transport = {}

-- A sleep on one channel is deaf to the others, so it is short; at 10 ms it costs about 1% of a core.
local BUSY_MS, IDLE_MS, ONLY_CHANNEL_MS, BUSY_WAITS = 1, 10, 25, 30
-- The share of a core that a spinning thread gets even on a loaded machine, and an idle window does not use.
local SPINNING = 0.15

---@type Channel[]
local channels = {}
---@type Channel?
local latest
local quiet_waits = 0
---How long the bridge has slept lately, and how much CPU time the process used meanwhile.
local slept, used = 0, 0

---@param deliver fun(message: table, respond: fun(message: table))
---@return integer? port
function transport.start(deliver)
  local sockets = host.adapter.sockets
  local socket = sockets and import("link.socket")(sockets, deliver) or nil
  channels = { import("link.mailbox")(deliver), socket }
  latest = socket or channels[1]
  return socket and socket.port
end

function transport.poll()
  for index = 1, #channels do
    if channels[index].poll() then latest, quiet_waits = channels[index], 0 end
  end
end

---@return Channel?
local function sleeper()
  if latest.can_wait() then return latest end
  return channels[2]
end

---@return boolean
function transport.can_sleep()
  return sleeper() ~= nil
end

---Sleep until a request may have come. With nothing to sleep on, it returns at once.
---@param briefly? boolean
function transport.wait(briefly)
  local channel = sleeper()
  quiet_waits = quiet_waits + 1
  local ms = briefly and BUSY_MS or not channels[2] and ONLY_CHANNEL_MS or quiet_waits > BUSY_WAITS and IDLE_MS
  if not channel then return end
  local began, cpu = clock.now(), os.clock()
  channel.wait(ms or BUSY_MS)
  slept, used = slept + clock.now() - began, used + os.clock() - cpu
end

---Whether another thread of the emulator may have been spinning since this was last asked. On Windows, where
---`os.clock` is wall time, and with nothing to sleep on, only a client can rule that out.
---@param spinning? integer how many threads a client has seen spin
---@return boolean
function transport.others_were_busy(spinning)
  local busy = used >= slept * SPINNING and (spinning or math.huge) > (sleeper() and 0 or 1)
  slept, used = 0, 0
  return busy
end

function transport.close()
  for _, channel in ipairs(channels) do channel.close() end
  channels = {}
end

return transport
