-- Everything that a reply shows besides values: printed lines, notices and pictures, all bounded.

local import = ...
local limits = import("base.limits")
local text = import("base.text")
local msgpack = import("values.msgpack")

local output = {
  ---Lua errors since the bridge loaded.
  errors = 0,
  ---@type table[] as `msgpack.bytes`
  pictures = {},
}

local NOTICE_BYTES, ALL_NOTICE_BYTES = 600, 2000

---@type string[]?
local lines
local line_bytes, lines_lost = 0, 0
---Distinct notices in order, and how often each came.
local notices, repeats, notices_lost = {}, {}, 0
---Notices of the bridge's own, which a chatty callback must not crowd out.
local bridge_notices = 0

---@param message string
---@param chatter? boolean printed by a callback, so the first to be dropped
function output.notice(message, chatter)
  message = text.head(message, NOTICE_BYTES)
  if repeats[message] then
    repeats[message] = repeats[message] + 1
  elseif (chatter and #notices or bridge_notices) >= limits.notices then
    notices_lost = notices_lost + 1
  else
    if not chatter then bridge_notices = bridge_notices + 1 end
    table.insert(notices, chatter and #notices + 1 or bridge_notices, message)
    repeats[message] = 1
  end
end

---@return string[]
function output.take_notices()
  local taken, room = {}, ALL_NOTICE_BYTES
  for _, message in ipairs(notices) do
    room = room - #message
    if room < 0 then
      notices_lost = notices_lost + repeats[message]
    else
      taken[#taken + 1] = repeats[message] > 1 and ("%s (x%d)"):format(message, repeats[message]) or message
    end
  end
  if notices_lost > 0 then
    taken[#taken + 1] = ("%d more messages were dropped; have callbacks gather data in a table")
      :format(notices_lost)
  end
  notices, repeats, notices_lost, bridge_notices = {}, {}, 0, 0
  return taken
end

---Keep what waits for the next reply from those that come before the result is called.
---@return function bring_back
function output.set_aside()
  ---@type any[]
  local kept = { notices, repeats, notices_lost, bridge_notices, output.pictures, output.errors }
  notices, repeats, notices_lost, bridge_notices, output.pictures = {}, {}, 0, 0, {}
  return function()
    notices, repeats, notices_lost, bridge_notices, output.pictures, output.errors = table.unpack(kept)
  end
end

---Lines go to the call that is running, or else wait for the next reply as notices.
---@param line string
---@param label string whose they are
local function add_line(line, label)
  if not lines then
    output.notice(("%s: %s"):format(label, line), true)
  elseif line_bytes > limits.kept_text then
    lines_lost = lines_lost + 1
  else
    lines[#lines + 1], line_bytes = line, line_bytes + #line + 1
  end
end

---@return integer bytes how much of a line is worth rendering
function output.room()
  return lines and math.max(limits.kept_text - line_bytes, 0) or NOTICE_BYTES
end

---The pieces of a line that has not ended yet, their size, and whose they are.
local begun, begun_bytes, writer = {}, 0, ""

local function end_line()
  if not begun[1] then return end
  local line = text.printable(table.concat(begun))
  begun, begun_bytes = {}, 0
  add_line(line, writer)
end

---@param piece string
---@param label string whose it is
---@param ends? boolean a line ends after it
function output.write(piece, label, ends)
  if label ~= writer then end_line() end
  writer = label
  local head, rest = piece, ""
  if not ends then head, rest = string.match(piece, "^(.*)\n(.*)") end
  begun[#begun + 1] = head
  if head then end_line() end
  rest = rest or piece
  if rest ~= "" then begun[#begun + 1], begun_bytes = rest, begun_bytes + #rest end
  if begun_bytes > output.room() then end_line() end
end

function output.begin_call()
  end_line()
  lines, line_bytes, lines_lost = {}, 0, 0
end

---@return string
function output.end_call()
  end_line()
  local printed = table.concat(lines, "\n")
  lines = nil
  return lines_lost > 0 and ("%s\n[%d more lines were not kept]"):format(printed, lines_lost) or printed
end

---@param png string
---@param roomy? boolean for a caller that is not a model
function output.picture(png, roomy)
  local most = lines and roomy and limits.roomy_pictures or limits.pictures
  if #output.pictures >= most then error(("a reply holds at most %d pictures"):format(most), 0) end
  output.pictures[#output.pictures + 1] = msgpack.bytes(png)
end

return output
