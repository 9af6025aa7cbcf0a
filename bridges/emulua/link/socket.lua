-- The socket transport: a loopback listener whose peers must first show a token.

local import = ...
local clock = import("base.clock")
local files = import("base.files")
local limits = import("base.limits")
local presence = import("link.presence")
local wire = import("link.wire")

---What an adapter gives, if its emulator has sockets. Only `wait` blocks.
---@class Sockets
---@field listen fun(port: integer): any? on loopback
---@field accept fun(listener: any): any?
---@field receive fun(connection: any): string? "" for nothing yet, nil at the end of the stream
---@field send fun(connection: any, data: string): integer? how much went
---@field wait fun(socket: any, ms: integer): boolean readable
---@field close fun(socket: any)
---@field time? fun(): number

---@class Peer
---@field connection any nil once closed
---@field parser Parser
---@field outbox string[]
---@field sent integer bytes of the first packet in the outbox
---@field born integer
---@field client? string set by a good token

-- Below the range that systems hand out by themselves; not every API tells which port it was given.
local FIRST_PORT, PORTS, TRIES = 21000, 8000, 20
local HELLO_BYTES, HELLO_SECONDS, SEND_CHUNK, READS_PER_POLL = 256, 5, 512 * 1024, 64

---@param sockets Sockets
---@param deliver fun(message: table, respond: fun(message: table))
---@return Channel?
return function(sockets, deliver)
  local listener, port
  for try = 1, TRIES do
    port = FIRST_PORT + (tonumber(presence.boot, 16) + try * 37) % PORTS
    listener = sockets.listen(port)
    if listener then break end
  end
  if not listener then return nil end

  ---@type Peer[]
  local peers = {}
  ---@type Peer?
  local latest

  ---@param peer Peer
  local function drop(peer)
    local connection = peer.connection
    peer.connection, peer.outbox = nil, {}
    if peer.client then presence.hung_up(peer.client) end
    if connection then sockets.close(connection) end
  end

  ---@param peer Peer
  local function drain(peer)
    for _ = 1, peer.client and READS_PER_POLL or 2 do
      local data = peer.connection and sockets.receive(peer.connection)
      if not data then return drop(peer) end
      if data == "" then return end
      peer.parser:feed(data)
    end
  end

  ---@param peer Peer
  local function flush(peer)
    while peer.outbox[1] do
      drain(peer) -- Sending twice to a peer that has gone raises SIGPIPE, which kills the emulator.
      if not peer.connection then return end
      local packet = peer.outbox[1]
      local count = sockets.send(peer.connection, packet:sub(peer.sent + 1, peer.sent + SEND_CHUNK))
      if not count then return drop(peer) end
      if count == 0 then return end
      peer.sent = peer.sent + count
      if peer.sent == #packet then
        peer.sent = 0
        table.remove(peer.outbox, 1)
      end
    end
  end

  ---@param peer Peer
  ---@param message table
  local function send(peer, message)
    if not peer.connection then return end
    table.insert(peer.outbox, wire.encode(message))
    flush(peer)
  end

  ---The token names a file that the client has just made in the private folder. Its content goes
  ---back, so that the client too knows whom it has reached.
  ---@param peer Peer
  ---@param hello table
  local function admit(peer, hello)
    local client, token = tostring(hello.client), tostring(hello.token)
    local path = presence.file(client .. "." .. token .. ".token")
    local proof = client:find("^%w+$") and token:find("^%x+$") and files.read(path)
    if not proof then return drop(peer) end
    os.remove(path)
    peer.client, peer.parser.limit, latest = client, limits.request_bytes, peer
    send(peer, { type = "welcome", proof = proof })
  end

  ---@param peer Peer
  ---@return boolean active
  local function serve(peer)
    drain(peer)
    local active = false
    while peer.connection do
      local message, problem = peer.parser:next()
      if problem then drop(peer) end
      if not message then break end
      active = true
      if peer.client then
        latest = peer
        deliver(message, function(reply) send(peer, reply) end)
      else
        admit(peer, message)
      end
    end
    if not peer.client and clock.seconds() - peer.born > HELLO_SECONDS then drop(peer) end
    flush(peer)
    return active or peer.outbox[1] ~= nil
  end

  local channel = { port = port }

  function channel.poll()
    local connection = sockets.accept(listener)
    if connection then
      peers[#peers + 1] = { connection = connection, parser = wire.parser(HELLO_BYTES), outbox = {}, sent = 0,
        born = clock.seconds() }
      if #peers > limits.peers then drop(peers[#peers]) end
    end
    local active = connection ~= nil
    for index = #peers, 1, -1 do
      active = serve(peers[index]) or active
      if not peers[index].connection then table.remove(peers, index) end
    end
    return active
  end

  function channel.can_wait()
    return true
  end

  function channel.wait(ms)
    local woken = sockets.wait(latest and latest.connection or listener, ms)
    clock.slept((woken and math.min(ms / 2, 1) or ms) / 1000)
  end

  function channel.close()
    for _, peer in ipairs(peers) do drop(peer) end
    local closing = listener
    peers, listener = {}, nil
    sockets.close(closing)
  end

  return channel
end
