-- `mcp`: code as lines of assembly.

local import = ...
local host = import("base.host")
local interrupts = import("base.interrupts")
local text = import("base.text")
local access = import("machine.access")
local capabilities = import("machine.capabilities")
local code = import("machine.code")
local operands = import("machine.operands")
local places = import("machine.places")
local symbols = import("machine.symbols")
local memory = import("mcp.memory")
local output = import("runtime.output")
local check = import("values.check")
local marks = import("values.marks")

interrupts.allow()

local listing = { MOST_LINES = 10000 }

local Listing = {}

---@return string
function Listing:__tostring()
  local lines, source = {}, nil
  for index, row in ipairs(self) do
    local heading = row.label or index == 1 and row.at
    if heading then lines[#lines + 1] = heading .. ":" end
    if row.line and row.line ~= source then lines[#lines + 1] = "; " .. row.line end
    local note = row.changed or not row.pc and row.bytes
    local what = row.code or row.bytes
    source, lines[#lines + 1] = row.line, ("%04X  %s"):format(row.address or row.pc,
      note and ("%-24s ; %s"):format(what, note) or what)
  end
  return table.concat(lines, "\n")
end

---@param rows table[]
---@return table[] rows shown as a listing
function listing.of(rows)
  return setmetatable(rows, Listing)
end

-- Enough for a guess at the mode; and how near code must be for its mode to be likely.
local FEWEST_BYTES, NEAR = 32, 128

---The mode in which the code at a place most likely runs.
---@param where any
---@return string? mode
---@return boolean? unsure nothing tells it
function listing.mode_at(where)
  -- A tag on the pointer tells the mode, so the guess sees the address as it was given.
  local place, address = code.place(where), places.address(places.of(where, 1))
  local registers = capabilities.has("registers") and memory.registers() or {}
  local guess = registers.pc ~= address and code.cpu().guess_mode
  local region, offset = places.behind(place)
  local in_rom = code.cpu().mode and region and region.is_rom and offset
  local known = place.mode or registers.pc == address and code.mode(registers) or in_rom and code.seen_in(in_rom)
  if known or not code.cpu().mode then return known or code.mode(registers) end
  if guess then return guess(address, access.read(place, math.min(FEWEST_BYTES, places.room(place)))) end
  for distance = 1, in_rom and NEAR or 0 do
    known = known or code.seen_in(in_rom + distance) or code.seen_in(in_rom - distance)
  end
  return known or code.mode(registers), true
end

---@param where? any the next instruction when left out
---@param count? integer
---@param mode? string
---@return table[]
function listing.disassemble(where, count, mode)
  local game, cpu = host.game(), code.cpu()
  if not next(cpu.modes) then
    error(("emulua has no disassembler for the %s's CPU; mcp.hexdump and mcp.trace show bytes"):format(game.system), 0)
  end
  local given = where ~= nil
  count, where = check.integer(count or 10, "the count", 1, listing.MOST_LINES), where or memory.registers().pc
  if mode ~= nil then check.choice(mode, "mode", cpu.modes) end
  local place = code.place(where)
  local address, doubt = places.address(place), places.doubt(place)
  local bytes = access.read(place, math.min(math.max(count * cpu.longest, FEWEST_BYTES), places.room(place)))
  if doubt and given then output.notice(doubt) end
  local unsure
  if mode then mode = mode:lower() else mode, unsure = listing.mode_at(where) end
  local rows, region, offset = {}, places.behind(place)
  for index, found in ipairs(code.disassemble({ code.listing(address, bytes, mode, count) })[1]) do
    local at, pc = found[1] - address, found[1]
    local own, own_bytes, own_offset = places.shift(place, at), bytes:sub(at + 1, at + found[2]), offset and offset + at
    local name = operands.name({ bytes = own_bytes, mode = mode },
      { address = pc, region = region, offset = own_offset })
    own.mode = mode
    rows[index] = places.attach({ address = pc, code = name and operands.put(found[3], name) or found[3],
      bytes = text.hex(own_bytes), label = symbols.label(pc, region, own_offset),
      at = index == 1 and code.name_at(pc, mode, region, own_offset) or nil,
      line = symbols.line(pc, region, own_offset) }, own)
    if unsure and found[3]:find("#") and not found[3]:find("^[rs]ep") then
      output.notice(('the mode "%s" is a guess; another gives constants other widths'):format(mode))
      unsure = false
    end
  end
  return listing.of(marks.as_hex(rows))
end

return listing
