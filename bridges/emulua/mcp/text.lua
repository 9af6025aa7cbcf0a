-- `mcp`: finding byte patterns and text, and turning text into bytes and back.

local import = ...
local interrupts = import("base.interrupts")
local text = import("base.text")
local access = import("machine.access")
local map = import("machine.map")
local places = import("machine.places")
local raw = import("machine.raw")
local work = import("mcp.files")
local data = import("mcp.memory.data")
local tbl = import("mcp.text.tbl")
local output = import("runtime.output")
local services = import("runtime.services")
local check = import("values.check")
local marks = import("values.marks")

interrupts.allow()

local library = { free_space = import("mcp.text.free_space") }

local MOST_HITS, MOST_TEXT_HITS, LONGEST_PATTERN, PREVIEW, DEFAULT_LENGTH = 1000, 20, 1024, 48, 256

---Each offset, from 0, at which the pattern matches.
---@param content string
---@param pattern (integer|false)[] false matches any byte
---@return fun(): integer?
local function matches(content, pattern)
  local anchor, anchor_at, run = "", 1, ""
  for index, byte in ipairs(pattern) do
    run = byte and run .. string.char(byte) or ""
    if #run > #anchor then anchor, anchor_at = run, index - #run + 1 end
  end
  local from = anchor_at
  return function()
    while true do
      local at = content:find(anchor, from, true)
      local start = at and at - anchor_at
      if not at or start + #pattern > #content then return nil end
      from = at + 1
      local index = 1
      while index <= #pattern and (not pattern[index] or pattern[index] == content:byte(start + index)) do
        index = index + 1
      end
      if index > #pattern then return start end
    end
  end
end

---@param pattern any
---@return (integer|false)[]
local function parse_pattern(pattern)
  if type(pattern) == "table" then return { data.bytes_of(pattern):byte(1, LONGEST_PATTERN + 1) } end
  if type(pattern) ~= "string" then
    error(('a pattern is hex digits in a string, like "A9 ?? 8D", or a list of bytes, not %s')
      :format(check.show(pattern)), 0)
  end
  local digits, bytes = data.bare_digits(pattern), {}
  if not text.is_text(pattern) or (marks.binary[pattern] or digits:find("[^%x?]")) and not data.is_typed(pattern) then
    return { pattern:byte(1, LONGEST_PATTERN + 1) }
  end
  for pair in digits:sub(1, 2 * LONGEST_PATTERN + 2):gmatch("..?") do
    if pair ~= "??" and not pair:find("^%x%x$") then
      error(('a pattern is pairs of hex digits, with ?? for any byte, like "A9 ?? 8D", not %s; mcp.find_text'
        .. " finds words"):format(check.show(pattern)), 0)
    end
    bytes[#bytes + 1] = pair ~= "??" and tonumber(pair, 16)
  end
  return bytes
end

---@param name? string
---@return Region
---@return string
local function whole(name)
  local region = places.region(name or "rom")
  return region, raw.read(region, 0, region.size)
end

---@param region Region
---@param offset integer
---@return table
local function hit_at(region, offset)
  return { offset = offset, region = region.name ~= "rom" and region.name or nil }
end

---A long list is cut in the reply, and a second value with it, so this is a notice too.
---@param hits table[]
---@param cure string
---@return table[] hits
---@return string note
local function cut_short(hits, cure)
  local note = ("only the first %d matches are listed; %s finds fewer"):format(#hits, cure)
  output.notice(note)
  return hits, note
end

---@param pattern string|integer[]
---@param region_name? string
---@return {offset: integer, address?: integer}[]
---@return string? note if there are more
function library.find(pattern, region_name)
  local bytes, fixed = parse_pattern(pattern), false
  for _, byte in ipairs(bytes) do fixed = fixed or byte end
  if not fixed or #bytes > LONGEST_PATTERN then
    error(("a pattern takes 1 to %d bytes, not all of them wildcards"):format(LONGEST_PATTERN), 0)
  end
  local region, content = whole(region_name)
  local hits, seen = {}, {}
  for offset in matches(content, bytes) do
    if #hits == MOST_HITS then return cut_short(hits, "a longer pattern") end
    local hit = hit_at(region, offset)
    hit.address, hit.bank = map.address_of(region, offset, seen)
    hits[#hits + 1] = hit
  end
  return hits
end

-- Games keep each of these in order, but put them anywhere.
local ALPHABETS = { { "A", "%u", 26 }, { "a", "%l", 26 }, { "0", "%d", 10 } }

---@param inferred table<string, integer> the first character of each alphabet, and single others
---@return Tbl
local function expand(inferred)
  local chars, sizes = {}, {}
  for _, alphabet in ipairs(ALPHABETS) do sizes[alphabet[1]] = alphabet[3] end
  local ascii = true
  for char, first in pairs(inferred) do
    check.type(char, "a table's key", "string")
    ascii = ascii and char:byte() == first
    for step = 0, (sizes[char] or 1) - 1 do
      local byte = check.integer(first, "a table's byte", 0, 255) + step & 0xFF
      chars[byte] = sizes[char] and (chars[byte] or string.char(char:byte() + step)) or char
    end
  end
  for byte = 0x20, ascii and (inferred.A or inferred.a) and 0x7E or 0 do chars[byte] = string.char(byte) end
  return tbl.of(chars)
end

---@param word string
---@param found string the bytes that matched it
---@return table<string, integer>? nil if they contradict each other
local function infer(word, found)
  local inferred = {}
  for index = 1, #word do
    local char, byte = word:sub(index, index), found:byte(index)
    for _, alphabet in ipairs(ALPHABETS) do
      if char:find(alphabet[2]) then
        char, byte = alphabet[1], byte - (char:byte() - alphabet[1]:byte()) & 0xFF
        break
      end
    end
    if (inferred[char] or byte) ~= byte then return nil end
    inferred[char] = byte
  end
  return marks.as_hex(inferred)
end

---@param word string
---@param region_name? string
---@return {offset: integer, table: table<string, integer>, text: string}[]
---@return string? note if there are more
function library.find_text(word, region_name)
  local class, most = "", 0
  for _, alphabet in ipairs(ALPHABETS) do
    local count = select(2, check.type(word, "the word", "string"):gsub(alphabet[2], ""))
    if count > most then class, most = alphabet[2], count end
  end
  if most < 3 or #word > LONGEST_PATTERN or word:find("[^ -~]") then
    error("a relative search needs ASCII text with at least three letters of one case", 0)
  end
  local region, content = whole(region_name)
  local hits = {}
  for shift = 0, 255 do
    local pattern = {}
    for index = 1, #word do
      pattern[index] = word:find("^" .. class, index) ~= nil and word:byte(index) + shift & 0xFF
    end
    for offset in matches(content, pattern) do
      local inferred = infer(word, content:sub(offset + 1, offset + #word))
      local hit = inferred and hit_at(region, offset)
      if hit then hits[#hits + 1], hit.table = hit, inferred end
      if #hits >= MOST_HITS then break end
    end
  end
  table.sort(hits, function(a, b) return a.offset < b.offset end)
  local all = #hits
  hits = table.move(hits, 1, math.min(#hits, MOST_TEXT_HITS), 1, {})
  for _, hit in ipairs(hits) do
    -- The preview ends at the first run of bytes that the table does not explain.
    hit.text = tbl.decode(expand(hit.table), content:sub(hit.offset + 1, hit.offset + math.max(PREVIEW, #word)))
      :gsub("(<%x%x>)<%x%x>.*", "%1")
  end
  if all > #hits then return cut_short(hits, "a longer word") end
  if all == 0 then
    output.notice("the text may be packed, a picture, or in an order of its own; mcp.tilemap() shows its tile numbers,"
      .. " for mcp.find")
  end
  return hits
end

---@param mapping any a .tbl file in the work folder, a `find_text` hit, or its `table`
---@param name string of the function
---@return Tbl
local function table_of(mapping, name)
  if mapping == nil then error(("mcp.%s needs a table: a .tbl file's name, or a find_text hit's"):format(name), 0) end
  if type(mapping) ~= "table" then return tbl.parse(work.read(mapping)) end
  return expand(type(mapping.table) == "table" and mapping.table or mapping)
end

---@param words string
---@param mapping any
---@return string bytes
function library.encode(words, mapping)
  if not utf8.len(check.type(words, "the text", "string")) then error("the text must be UTF-8", 0) end
  local parsed, tables = table_of(mapping, "encode"), {}
  for name, entries in pairs(parsed.tables) do tables[name] = next(entries) and entries or nil end
  return marks.as_binary(services.ask("encode", { text = words, tables = tables, start = parsed.start }))
end

---@param where any
---@param mapping any
---@param length? integer
---@param region_name? string
---@return string
function library.decode(where, mapping, length, region_name)
  local place = places.of(where, length and check.integer(length, "the length", 1) or 1, region_name)
  local content = access.read(place, length or math.min(DEFAULT_LENGTH, places.room(place)))
  return (tbl.decode(table_of(mapping, "decode"), content))
end

return library
