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
    local hit = list[index]
    hit.label, hit.interrupt, hit.guess, hit.count = nil, frame.interrupt, frame.guess, frame.count
  end
  return list
end

---@param hit table
---@return string it in words that begin with a place
function hits.describe(hit)
  local place = hit.at or hit.bank and places.describe(places.of(hit, 0)) or ("0x%X"):format(hit.pc)
  return place .. (hit.line and " (" .. hit.line .. ")" or "")
    .. (hit.interrupt and " (interrupted)" or "") .. (hit.guess and " (a guess)" or "")
    .. (hit.count and (" (x%d)"):format(hit.count) or "")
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
      if hit.at then brief.routine = nil end
      if hit.registers and not all_registers then brief.registers = telling_registers(hit) end
    end)
    return brief
  end
end

local BRIEF, BRIEF_STOP = brief_form(false), brief_form(true)

local WHOLE_ROWS = 4

---After the first few, a list's hits show neither their registers nor again the callers of the one before.
---@param list table[]
---@return table[] list
function hits.as_list(list)
  marks.briefs[list] = function()
    local shown, callers = {}, nil
    for key, hit in pairs(list) do shown[key] = hit end
    for index, hit in ipairs(list) do
      if marks.briefs[hit] then
        local brief = BRIEF(hit)
        local same = brief.callers == callers
        shown[index], callers = brief, brief.callers
        if index > WHOLE_ROWS then
          brief.routine = nil
          brief.registers, brief.rom_offset, brief.callers = nil, nil, same and callers and "likewise" or callers
        end
      end
    end
    return shown
  end
  return list
end

---@param hit table
---@param frames Frame[]
---@param registers table<string, integer>
function hits.complete(hit, frames, registers)
  hit.callers, hit.registers, marks.briefs[hit] = hits.callers(frames), marks.as_hex(registers), BRIEF
  hit.routine = frames[1] and frames[1].entry and frames[1].entry.pc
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
