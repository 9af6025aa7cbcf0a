-- `mcp`: the padding in the ROM.

local import = ...
local host = import("base.host")
local interrupts = import("base.interrupts")
local map = import("machine.map")
local places = import("machine.places")
local raw = import("machine.raw")
local check = import("values.check")

interrupts.allow()

local USUAL_LENGTH, SHORTEST, MOST_RUNS = 64, 4, 20
-- Vectors or a header may follow a bank's padding.
local NEAR_THE_END, SURELY_PADDING = 0x80, 0x1000

---@param content string one bank
---@param fill string
---@param length integer
---@return fun(): integer?, integer? offset and length
local function runs_in(content, fill, length)
  local from, needle, chunk = 1, fill:rep(math.min(length, 16)), fill:rep(256)
  return function()
    while true do
      local first, last = content:find(needle, from, true)
      if not first then return nil end
      while content:sub(last + 1, last + #chunk) == chunk do last = last + #chunk end
      while content:byte(last + 1) == fill:byte() do last = last + 1 end
      -- The first byte may be the end of the text or the operand before it.
      from, first = last + 1, first > 1 and first + 1 or first
      if from - first >= length then return first - 1, from - first end
    end
  end
end

---@param length? integer
---@param near? any a place, to look only in its bank
---@return table[] runs
---@return string? note
return function(length, near)
  length = math.max(check.integer(length or USUAL_LENGTH, "the length", 1), SHORTEST)
  local rom, runs, seen = places.region("rom"), {}, {}
  local bank = rom.size > 0x8000 and host.game().console.rom_bank or rom.size
  local first, last = 0, rom.size - 1
  if near ~= nil then
    first = places.of(type(near) == "number" and { address = near } or near, 1, "rom").offset // bank * bank
    last = first
  end
  for start = first, last, bank do
    local content = raw.read(rom, start, math.min(bank, rom.size - start))
    local sure, doubtful = {}, {}
    for _, fill in ipairs({ "\0", "\xFF" }) do
      for offset, size in runs_in(content, fill, length) do
        local guess = size < SURELY_PADDING and offset + size < #content - NEAR_THE_END or nil
        table.insert(guess and doubtful or sure, { offset = start + offset, length = size, guess = guess })
      end
    end
    local found = sure[1] and sure or doubtful -- Blank tiles and empty tables look the same.
    table.move(found, 1, #found, #runs + 1, runs)
  end
  table.sort(runs, function(a, b)
    if a.guess ~= b.guess then return not a.guess end
    return a.length > b.length or a.length == b.length and a.offset < b.offset
  end)
  local kept = table.move(runs, 1, math.min(#runs, MOST_RUNS), 1, {})
  for _, run in ipairs(kept) do run.address, run.bank = map.address_of(rom, run.offset, seen) end
  if #runs > #kept then
    return kept, ("%d more; a place as argument 2 gives those in its bank"):format(#runs - #kept)
  elseif not kept[1] then
    return kept, ("no %s has so many bytes of 00 or FF in a row"):format(near and "part of that bank" or "bank")
  end
  return kept
end
