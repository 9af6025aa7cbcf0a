-- Tells text from binary data, and makes any string safe to show.

local text = {}

-- While a task runs, string methods are the snippets' own, which are slower and can be interrupted.
local find, gsub = string.find, string.gsub

local ESCAPES = { ['"'] = '\\"', ["\\"] = "\\\\", ["\n"] = "\\n", ["\r"] = "\\r", ["\t"] = "\\t" }
for byte = 0, 255 do
  local char = string.char(byte)
  ESCAPES[char] = ESCAPES[char] or ("\\x%02X"):format(byte)
end

---Valid UTF-8 with no control characters but tabs and line ends.
---@param s string
---@return boolean
function text.is_text(s)
  return not find(s, "[\0-\8\11\12\14-\31\127]") and utf8.len(s) ~= nil and not find(s, "\194[\128-\159]")
end

---At most `size` bytes from the start, without splitting a character.
---@param s string
---@param size integer
---@return string
function text.head(s, size)
  if #s <= size then return s end
  for _ = 1, 3 do
    if size > 0 and s:byte(size + 1) & 0xC0 == 0x80 then size = size - 1 end
  end
  return s:sub(1, size)
end

---A Lua string literal.
---@param s string
---@param binary? boolean escape every byte, as is right for memory
---@return string
function text.quote(s, binary)
  return '"' .. gsub(s, (binary or not text.is_text(s)) and "." or '[\t\n\r"\\]', ESCAPES) .. '"'
end

---The string itself if it is text, else with the offending bytes escaped.
---@param s string
---@return string
function text.printable(s)
  if text.is_text(s) then return s end
  return (gsub(s, "[\0-\8\11\12\14-\31\127-\255]", ESCAPES))
end

---The first line, short and printable.
---@param s string
---@param size integer
---@return string
function text.line(s, size)
  local first = text.printable(text.head(s, size + 4):match("[^\r\n]*"))
  return #first > size and text.head(first, size - 3) .. "..." or first
end

---@param bytes string a few
---@return string as in "A9 00"
function text.hex(bytes)
  return string.format(string.rep("%02X", #bytes, " "), string.byte(bytes, 1, -1))
end

---Safe in any file system, whether or not it tells upper from lower case.
---@param s string
---@return string
function text.file_safe(s)
  return (s:gsub("[^a-z0-9_-]", function(char) return ("%%%02X"):format(char:byte()) end))
end

---Sixteen hex digits that tell one content from another. It is no defence against a forger.
---@param s string
---@return string
function text.digest(s)
  local hash, unpack = #s, string.unpack
  s = s .. ("\0"):rep(-#s % 32)
  for at = 1, #s, 32 do
    local a, b, c, d = unpack("<i8i8i8i8", s, at)
    hash = (hash ~ a) * 0x9E3779B97F4A7C15
    hash = (hash ~ hash >> 29 ~ b) * 0xBF58476D1CE4E5B9
    hash = (hash ~ hash >> 31 ~ c) * 0x94D049BB133111EB
    hash = (hash ~ hash >> 30 ~ d) * 0x9E3779B97F4A7C15
    hash = hash ~ hash >> 32
  end
  return ("%016x"):format(hash)
end

---@param set table<string, any>
---@return string[]
function text.sorted_keys(set)
  local keys = {}
  for key in next, set do keys[#keys + 1] = key end
  table.sort(keys)
  return keys
end

---@param count integer
---@param noun string
---@return string
function text.counted(count, noun)
  return ("%d %s%s"):format(count, noun, count == 1 and "" or "s")
end

return text
