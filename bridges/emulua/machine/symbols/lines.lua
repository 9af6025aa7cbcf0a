-- Source lines: which one some code is from, and where a line's code begins.

local import = ...
local host = import("base.host")
local text = import("base.text")
local areas = import("machine.areas")
local map = import("machine.map")
local loaded = import("machine.symbols.files")
local index = import("machine.symbols.index")

---Its records are sorted, and do not overlap: start, size, the file's number, line.
---@class LineTable
---@field files string[]
---@field by_address? string a switched bank's number is above the low 16 bits
---@field by_offset? string in the ROM's file, with its header. If it has any, the other counts only outside ROM
---@field paths? string[] the files, with "/" before each part
---@field short? string[] as much of each as tells it from the others
---@field starts? table<integer, table<integer, integer>> by file and line; an offset is given as its complement

local lines = {}

local RECORD, RECORD_BYTES = "<I4I4I4I4", 16
local unpack = string.unpack

---@param name string
---@return string
local function as_path(name)
  return (string.gsub(string.gsub("/" .. name, "\\", "/"), "/[./]*/", "/"))
end

---@param path string
---@return string[] ends from the shortest
local function ends_of(path)
  local ends = {}
  for at in string.gmatch(path, "/()") do table.insert(ends, 1, string.sub(path, at --[[@as integer]])) end
  return ends
end

---@param known LineTable
local function name_files(known)
  local paths, short, owner = {}, {}, {}
  for number, name in ipairs(known.files) do
    local path = as_path(name)
    paths[number] = path
    for _, tail in ipairs(ends_of(path)) do owner[tail] = (owner[tail] or path) == path and path or true end
  end
  for number, path in ipairs(paths) do
    for _, tail in ipairs(ends_of(path)) do
      short[number] = tail
      if owner[tail] == path then break end
    end
  end
  known.paths, known.short = paths, short
end

---@return LineTable[] the last loaded first
local function tables()
  local list = {}
  for _, file in ipairs(loaded.table().files) do
    local known = file.parsed.lines
    if known and not known.paths then index.build(name_files, known) end
    if known then table.insert(list, 1, known) end
  end
  return list
end

---@param known LineTable
---@param records? string
---@param key integer
---@return string?
local function look_up(known, records, key)
  if not records then return nil end
  local number = index.search(#records // RECORD_BYTES,
    function(nth) return (unpack("<I4", records, (nth - 1) * RECORD_BYTES + 1)) end, key)
  if number == 0 then return nil end
  local start, size, file, line = unpack(RECORD, records, (number - 1) * RECORD_BYTES + 1)
  return key < start + size and string.format("%s:%d", known.short[file], line) or nil
end

---@param known LineTable
---@return boolean
local function has_offsets(known)
  return (known.by_offset or "") ~= ""
end

---@param known LineTable
---@param address? integer
---@param region? Region
---@param offset? integer
---@return string?
local function line_in(known, address, region, offset)
  local found
  if region and offset then
    if region.name == "rom" and has_offsets(known) then
      return look_up(known, known.by_offset, offset + loaded.header())
    end
    local banks_above = not host.game().console.long_addresses
    areas.each_address(region, offset, function(shown, area)
      local bank = banks_above and shown <= 0xFFFF and offset // (area.bank or area.size) or 0
      found = found or bank > 0 and look_up(known, known.by_address, bank << 16 | shown)
        or not (address and area.bank) and look_up(known, known.by_address, shown)
    end, true)
  elseif address and has_offsets(known) and (areas.at(address) or { memory = {} }).memory.is_rom then
    return nil
  end
  return found or address and look_up(known, known.by_address, address)
end

---@param address? integer
---@param region? Region
---@param offset? integer
---@return string? as in "main.c:12"
function lines.at(address, region, offset)
  for _, known in ipairs(tables()) do
    local found = line_in(known, address, region, offset)
    if found then return found end
  end
end

---@param key integer of a record by address
---@return Place?
local function place_at(key)
  local game = host.game()
  local banked = key > 0xFFFF and not game.console.long_addresses and not areas.at(key) and areas.at(key & 0xFFFF)
  return loaded.place_of({ name = "", address = banked and key & 0xFFFF or key, bank = banked and key >> 16 or nil })
end

---@param known LineTable
local function find_starts(known)
  local starts, offsets = {}, has_offsets(known)
  for number in ipairs(known.files) do starts[number] = {} end
  -- Code that is copied to RAM may be in both, and runs at its address.
  for at = 1, #(known.by_address or ""), RECORD_BYTES do
    local start, _, file, line = unpack(RECORD, known.by_address, at)
    local area = offsets and areas.at(start)
    if not (area and area.memory.is_rom) then starts[file][line] = starts[file][line] or start end
  end
  for at = 1, #(known.by_offset or ""), RECORD_BYTES do
    local start, _, file, line = unpack(RECORD, known.by_offset, at)
    starts[file][line] = starts[file][line] or ~start
  end
  known.starts = starts
end

---@param known LineTable
---@param name string
---@return integer[] numbers of the files that it may mean, by the strictest test that any passes
local function files_named(known, name)
  local wanted, ranked = as_path(name), { {}, {}, {}, {} }
  local lower = string.lower(wanted)
  for number, path in ipairs(known.paths) do
    local rank = path == wanted and 1 or string.sub(path, -#wanted) == wanted and 2
      or string.lower(string.sub(path, -#wanted)) == lower and 3 or string.sub(wanted, -#path) == path and 4
    if rank then table.insert(ranked[rank], number) end
  end
  for _, numbers in ipairs(ranked) do
    if numbers[1] then return numbers end
  end
  return {}
end

---@param known LineTable
---@param numbers integer[] of one file
---@param line integer
---@return Place
local function place_in(known, numbers, line)
  if not known.starts then index.build(find_starts, known) end
  local best, start, last = math.huge, nil, 0
  for _, number in ipairs(numbers) do
    if known.paths[number] ~= known.paths[numbers[1]] then
      error(("several source files have that name, such as %s and %s; say which")
        :format(text.line(known.short[numbers[1]], 100), text.line(known.short[number], 100)), 0)
    end
    for other, its_start in next, known.starts[number] do
      if other >= line and other < best then best, start = other, its_start end
      last = math.max(last, other)
    end
  end
  local file, rom = text.line(known.short[numbers[1]], 100), host.game().regions.rom
  if not start then
    error(last == 0 and ("%s has no code"):format(file)
      or ("%s has no code at or after line %d; its last is at line %d"):format(file, line, last), 0)
  end
  local offset = ~start - loaded.header()
  return start >= 0 and place_at(start)
    or start < 0 and rom and offset >= 0 and offset < rom.size
      and { region = rom, offset = offset, address = (map.address_of(rom, offset)) }
    or error(("the code of %s:%d lies outside this ROM; are the symbols of another build?"):format(file, best), 0)
end

---@param file string the end of its path
---@param line integer
---@return Place? place of its first code, or of the next line's that has some; nil if no such file is known
function lines.place(file, line)
  for _, known in ipairs(tables()) do
    local numbers = files_named(known, file)
    if numbers[1] then return place_in(known, numbers, line) end
  end
end

---@param file string
---@return string why `lines.place` found nothing
function lines.lack(file)
  local known = tables()[1]
  if not known then return "no source lines are loaded; give mcp.symbols an ELF or ld65 .dbg file, built with -g" end
  return ("no source file is named %s; there are: %s"):format(text.quote(text.head(file, 60)),
    text.line(table.concat(known.short, ", "), 200))
end

return lines
