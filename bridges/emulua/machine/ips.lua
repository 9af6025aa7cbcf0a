-- Writes changed bytes as an IPS patch.

local import = ...
local interrupts = import("base.interrupts")

interrupts.allow()

local ips = {}

local LAST_OFFSET = 0xFFFFFF -- offsets have three bytes
local LONGEST_RECORD = 0xFFFF -- lengths have two
local EOF_OFFSET = 0x454F46 -- spells "EOF", so a patcher would take a record here for the end

---@param changes table<integer, integer> the new byte at each file offset
---@param byte_at fun(offset: integer): integer the file's byte at an offset that has not changed
---@return string
function ips.encode(changes, byte_at)
  local offsets = {}
  for offset in pairs(changes) do offsets[#offsets + 1] = offset end
  table.sort(offsets)

  local records, record = {}, nil
  for _, offset in ipairs(offsets) do
    if offset < 0 or offset > LAST_OFFSET then
      error(("file offset 0x%X is outside the 16 MiB that IPS can address; undo that change, or move it")
        :format(offset), 0)
    end
    if not record or offset ~= record.start + #record or #record == LONGEST_RECORD then
      record = { start = offset }
      if offset == EOF_OFFSET then
        record = { start = offset - 1, string.char(changes[offset - 1] or byte_at(offset - 1)) }
      end
      records[#records + 1] = record
    end
    record[#record + 1] = string.char(changes[offset])
  end

  local pieces = {}
  for i, run in ipairs(records) do pieces[i] = string.pack(">I3s2", run.start, table.concat(run)) end
  return "PATCH" .. table.concat(pieces) .. "EOF"
end

return ips
