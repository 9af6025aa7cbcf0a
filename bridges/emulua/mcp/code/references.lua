-- `mcp`: the instructions and pointers in the ROM that name a place.

local import = ...
local interrupts = import("base.interrupts")
local capabilities = import("machine.capabilities")
local code = import("machine.code")
local Search = import("machine.flow.referrers")
local operands = import("machine.operands")
local places = import("machine.places")
local symbols = import("machine.symbols")
local marks = import("values.marks")

interrupts.allow()

local references = {}

local MOST_ROWS = 100

---@param search ReferenceSearch
---@param offsets integer[]
---@return table[]
local function rows_of(search, offsets)
  local rom, rows, instructions = search.rom, {}, {}
  for index, offset in ipairs(offsets) do
    local found = search.found[offset]
    local place = { address = search:pc_of(offset), region = rom, offset = offset }
    local row = found.mode and code.hit(place.address, found.mode, rom, offset)
      or places.attach({ offset = offset, at = symbols.near(place.address, rom, offset) }, place)
    row.label, row.kind, row.guess, row.ran, rows[index] = nil, found.kind, found.guess, found.ran, row
    row.pointer_bytes = found.pointer and marks.as_hex(found.pointer)
    if found.mode then
      local instruction = { bytes = search.bytes:sub(offset + 1, offset + search.cpu.longest), mode = found.mode }
      instruction.operand, instructions[row] = operands.name(instruction, place), instruction
    end
  end
  code.annotate(rows, instructions)
  return rows
end

---@param where any
---@return table[]
---@return string? note
function references.references(where)
  capabilities.require("patches")
  code.require_flow()
  local search = Search.run(places.of(where, 1))
  local offsets = search:in_order()
  local rows = rows_of(search, table.move(offsets, 1, MOST_ROWS, 1, {}))
  local note = #offsets > #rows and ("%d less likely ones are left out"):format(#offsets - #rows)
    or not rows[1] and "a computed address is not found; mcp.who_writes and mcp.who_reads see those"
    or not search.log and "there is no log here, so `ran` is true only where a watch, a stop or a trace has been"
  if note then return rows, note end
  return rows
end

return references
