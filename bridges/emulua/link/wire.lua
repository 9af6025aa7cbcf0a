-- Packets: "EMLU", the protocol version, a big-endian length, and one MessagePack map. No I/O.

local import = ...
local msgpack = import("values.msgpack")

local wire = { PROTOCOL = 2 }

local MAGIC, HEADER, HEADER_SIZE = "EMLU", ">c4BI4", 9

---@param message table
---@return string
function wire.encode(message)
  local payload = msgpack.encode(message)
  return HEADER:pack(MAGIC, wire.PROTOCOL, #payload) .. payload
end

---Gathers packets from a byte stream, however it is cut up.
---@class Parser
---@field limit integer the largest payload that it accepts
---@field private chunks string[]
---@field private size integer
---@field private needed integer
local Parser = {}
Parser.__index = Parser

---@param limit integer
---@return Parser
function wire.parser(limit)
  return setmetatable({ limit = limit, chunks = {}, size = 0, needed = HEADER_SIZE }, Parser)
end

---@param data string
function Parser:feed(data)
  self.chunks[#self.chunks + 1], self.size = data, self.size + #data
end

---The next whole message, if there is one. After a problem the stream is useless.
---@return table? message
---@return string? problem
function Parser:next()
  if self.size < self.needed then return nil end
  local data = self.chunks[2] and table.concat(self.chunks) or self.chunks[1]
  local magic, protocol, length = HEADER:unpack(data)
  if magic ~= MAGIC then return nil, "this is not an emulua packet" end
  if protocol ~= wire.PROTOCOL then
    return nil, ("the client speaks protocol %d and this bridge %d: run `emulua setup`, then reload the script")
      :format(protocol, wire.PROTOCOL)
  end
  if length > self.limit then return nil, ("a packet of %d bytes is over the limit"):format(length) end
  self.chunks, self.needed = { data }, HEADER_SIZE + length
  if #data < self.needed then return nil end
  local rest = data:sub(self.needed + 1)
  local ok, message = pcall(msgpack.decode, data:sub(HEADER_SIZE + 1, self.needed))
  self.chunks, self.size, self.needed = { rest ~= "" and rest or nil }, #rest, HEADER_SIZE
  if ok and type(message) == "table" then return message end
  return nil, "a packet is damaged"
end

---The message of a file that holds one packet.
---@param data string
---@return table? message
---@return string? problem
function wire.decode(data)
  local parser = wire.parser(#data)
  parser:feed(data)
  return parser:next()
end

return wire
