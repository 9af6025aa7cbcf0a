-- Reads romhacking .tbl files, which map a game's bytes to text, and decodes bytes with them.

local import = ...
local interrupts = import("base.interrupts")
local lines = import("mcp.formats.lines")

interrupts.allow()

local tbl = {}

local LONGEST_KEY = 16 -- bytes; real keys have three at most, and decoding tries every length

---@class TblEntry
---@field text string?
---@field line integer? where `text` was defined
---@field operands integer? how many bytes after a control code belong to it
---@field ends boolean?
---@field breaks boolean?

---@class Tbl
---@field entries table<string, TblEntry> by the bytes that they stand for
---@field longest integer bytes in the longest key

local function unknown(bytes)
  return (bytes:gsub(".", function(byte) return ("<%02X>"):format(byte:byte()) end))
end

-- Comments, a table's "@name", and Thingy's bookmarks: "(1A0h)text", "[1A0h-1FFh]dump", "{1A0h-file}insert".
local function is_note(line)
  return line:find("^[;#@]") or line:find("^//") or line:find("^[(%[{]%x+[Hh)%]}-]")
end

---Reads the "label,2" of a control code. Thingy gives only the count, and others only the label.
---@return string text, integer operands
local function read_control_code(number, line, key, value)
  local label, count = value:match("^([^,]*),(.*)")
  if not label and value:find("^%d+[ \t]*$") then label, count = unknown(key), value end
  if not label then return value, 0 end
  count = count:match("^[ \t]*(%d%d?%d?)[ \t]*$")
  if not count then
    lines.fail(number, line, 'end a control code with the number of bytes after it, as in "$F0=<color>,1"')
  end
  return label, tonumber(count)
end

---@return string kind, string key, string value
local function read_entry(number, line)
  local kind, digits, rest = line:match("^([/*$]?)(%x+)(.*)")
  local is_bare_token = (kind == "/" or kind == "*") and not rest:find("[^ \t]")
  if not (is_bare_token or rest and rest:sub(1, 1) == "=") then
    lines.fail(number, line, 'write "80=A" (no space before "="), "/FF" for an end or "*FE" for a line break')
  elseif #digits % 2 == 1 or #digits > LONGEST_KEY * 2 then
    lines.fail(number, line, ("write the key as 1 to %d bytes of two hex digits each"):format(LONGEST_KEY))
  end
  lines.check_utf8(number, line, rest)
  local key = digits:gsub("..", function(pair) return string.char(tonumber(pair, 16)) end)
  return kind, key, is_bare_token and "" or rest:sub(2):gsub("\\n", "\n")
end

---@param text string
---@return Tbl
function tbl.parse(text)
  local entries, longest = {}, 1
  for number, line in lines.each(text) do
    if not is_note(line) then
      local kind, key, value = read_entry(number, line)
      local entry, operands = entries[key] or {}, 0
      if kind == "$" then value, operands = read_control_code(number, line, key, value) end
      if value ~= "" or operands > 0 then
        if entry.text and (entry.text ~= value or entry.operands ~= operands) then
          lines.fail(number, line, ("line %d already defines that key as %s; remove one of the two")
            :format(entry.line, lines.quote(entry.text)))
        end
        entry.text, entry.operands, entry.line = value, operands, entry.line or number
      end
      entry.ends, entry.breaks = entry.ends or kind == "/", entry.breaks or kind == "*"
      -- "20=" is a placeholder, or a space that an editor trimmed. Left unknown, it shows in the text.
      if entry.text or entry.ends or entry.breaks then
        entries[key], longest = entry, math.max(longest, #key)
      end
    end
  end
  return { entries = entries, longest = longest }
end

---Decodes up to and including the first end token. Unknown bytes, and operands, come out as "<XX>".
---@param mapping Tbl
---@param bytes string
---@return string text, integer bytes_used, boolean ended
function tbl.decode(mapping, bytes)
  local pieces, used, ended = {}, 0, false
  while used < #bytes and not ended do
    local length = math.min(mapping.longest, #bytes - used) + 1
    local entry
    repeat
      length = length - 1
      entry = mapping.entries[bytes:sub(used + 1, used + length)]
    until entry or length == 1
    if entry then
      local operands = bytes:sub(used + length + 1, used + length + (entry.operands or 0))
      pieces[#pieces + 1] = (entry.text or "") .. unknown(operands) .. (entry.breaks and "\n" or "")
      used, ended = used + length + #operands, entry.ends
    else
      used = used + 1
      pieces[#pieces + 1] = unknown(bytes:sub(used, used))
    end
  end
  return table.concat(pieces), used, ended
end

return tbl
