-- mGBA's sockets, as the bridge's link wants them.

local unopened = _socket.create()
local select_raw, receive_raw, send_raw = unopened.select, unopened.recv, unopened.send

---@type Sockets
local sockets = {
  listen = function(port)
    local box = { _socket.create() }
    return box[1]:open("127.0.0.1", port) == 0 and box[1]:listen(16) == 0 and box or nil
  end,
  accept = function(box)
    local accepted = select_raw(box[1], 0) > 0 and box[1]:accept()
    return accepted and accepted.error == 0 and { accepted } or nil
  end,
  -- The end of the stream reports a stale error, so it is known by "readable, yet nothing there".
  receive = function(box)
    if select_raw(box[1], 0) == 0 then return "" end
    local data = receive_raw(box[1], 65536)
    return data ~= "" and data or nil
  end,
  -- Before 0.10.2, Windows gives no error of its own for a full buffer. A real failure shows in `receive`.
  send = function(box, data) return math.max(send_raw(box[1], data), 0) end,
  wait = function(box, ms) return select_raw(box[1], ms) > 0 end,
  close = function(box)
    box[1] = nil
    collectgarbage()
  end,
}

return sockets
