-- A hit's callers and registers, and the short form in which a reply shows them.

local import = ...
local interrupts = import("base.interrupts")
local code = import("machine.code")
local Sites = import("machine.flow.sites")
local places = import("machine.places")
local marks = import("values.marks")

interrupts.allow()

local hits = {}

---@param frames Frame[]
---@return table[]
function hits.callers(frames)
  local list = {}
  for index, frame in ipairs(frames) do
    list[index] = code.hit(frame.pc, frame.mode, frame.region, frame.offset)
    list[index].label, list[index].interrupt, list[index].guess = nil, frame.interrupt, frame.guess
  end
  return list
end

---@param hit table
---@return string it in words that begin with a place
function hits.describe(hit)
  return (hit.at or places.describe(places.of(hit, 0))) .. (hit.line and " (" .. hit.line .. ")" or "")
    .. (hit.interrupt and " (interrupted)" or "") .. (hit.guess and " (a guess)" or "")
end

---@param callers table[]
---@param most integer
---@return string
function hits.chain(callers, most)
  local names = {}
  for index = 1, math.min(#callers, most) do names[index] = hits.describe(callers[index]) end
  names[#names + 1] = #callers > most and ("%d more"):format(#callers - most) or nil
  return table.concat(names, " < ")
end

local ALIASES = { sb = "r9", sl = "r10", fp = "r11", ip = "r12" }

---@param hit table
---@return string?
local function telling_registers(hit)
  local registers, shown, seen = hit.registers, {}, { pc = true }
  for word in (code.cpu().telling or hit.code and hit.code:match(" .*") or ""):gmatch("%w+") do
    local name, high, low = ALIASES[word] or word, registers[word:sub(1, 1)], registers[word:sub(2)]
    local value = not seen[name] and (registers[name] or high and low and high << 8 | low)
    shown[#shown + 1] = value and (registers[name] and "%s=%02X" or "%s=%04X"):format(word, value) or nil
    seen[name] = true
  end
  return shown[1] and table.concat(shown, " ")
end

---@param all_registers boolean
---@return fun(hit: table): table
local function brief_form(all_registers)
  return function(hit)
    local brief = {}
    for key, value in pairs(hit) do brief[key] = value end
    -- A snippet may have changed the hit, or the game may be another by now.
    pcall(function()
      if hit.callers then brief.callers = hit.callers[1] and hits.chain(hit.callers, Sites.CALLERS) end
      if hit.registers and not all_registers then brief.registers = telling_registers(hit) end
    end)
    return brief
  end
end

local BRIEF, BRIEF_STOP = brief_form(false), brief_form(true)

---@param hit table
---@param frames Frame[]
---@param registers table<string, integer>
function hits.complete(hit, frames, registers)
  hit.callers, hit.registers, marks.briefs[hit] = hits.callers(frames), marks.as_hex(registers), BRIEF
end

---A stop shows all of its registers.
---@param hit table
---@param registers table<string, integer>
---@return table hit
function hits.as_stop(hit, registers)
  hit.registers, marks.briefs[hit] = registers, BRIEF_STOP
  return hit
end

return hits
