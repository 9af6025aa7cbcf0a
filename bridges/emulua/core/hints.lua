-- One line of advice for the mistakes that models make most.

local import = ...
local host = import("base.host")
local environment = import("sandbox.environment")

local hints = {}

-- Names from other emulators' APIs, and what does their job everywhere.
local PORTABLE = {}
for advice, names in pairs({
  ["mcp.read, mcp.write and mcp.bytes"] = [[memory mainmemory read write read8 read16 read32 write8 write16
    write32 readRange readbyte writebyte memType]],
  ["mcp.press"] = "joypad setInput setKeys addKey",
  ["mcp.wait"] = "frameadvance frameAdvance runFrame",
  ["mcp.frame"] = "framecount currentFrame",
  ["mcp.on_frame"] = "event callbacks addEventCallback eventType registerafter registerbefore",
  ["mcp.who_writes"] = "addMemoryCallback setWatchpoint",
  ["mcp.run_until"] = "setBreakpoint",
  ["mcp.screenshot"] = "takeScreenshot screenshot",
  ["mcp.save_state and mcp.load_state"] = "savestate createSavestate loadSavestate saveStateBuffer",
  ["mcp.registers"] = "getState getregisters readRegister",
  ["mcp.hold and mcp.release"] = "pause unpause",
  ["mcp.info"] = "client gameinfo getRomInfo getGameTitle",
  ["print"] = "console log",
}) do
  for name in names:gmatch("%S+") do PORTABLE[name] = advice end
end

---The number of single-letter edits between two names, ignoring case and underscores.
---@param a string
---@param b string
---@return integer
local function distance(a, b)
  a, b = a:lower():gsub("_", ""), b:lower():gsub("_", "")
  local above = {}
  for j = 0, #b do above[j] = j end
  for i = 1, #a do
    local row = { [0] = i }
    for j = 1, #b do
      row[j] = math.min(above[j] + 1, row[j - 1] + 1, above[j - 1] + (a:byte(i) == b:byte(j) and 0 or 1))
    end
    above = row
  end
  return above[#b]
end

---@param missing string
---@param owner? string the name before it, as in `owner.missing`
---@return string? name
---@return boolean? certain
local function nearest(missing, owner)
  local best, best_score = nil, math.max(2, #missing // 3) + 1
  for _, name in ipairs(environment.names()) do
    local parent, last = name:match("([%w_]+)[.:]([%w_]+)$")
    last = last or name
    if math.abs(#last - #missing) <= 8 and (parent == owner or last == missing) then
      local score = distance(missing, last) + (parent == owner and 0 or 1.5)
      local begins = #last >= 4 and (missing:sub(1, #last) == last or last:sub(1, #missing) == missing)
      if begins then score = math.min(score, 2.5) end
      if score < best_score then best, best_score = name, score end
    end
  end
  return best, best_score <= 1
end

---@param message string
---@param line string the code that failed
---@return string?
function hints.advise(message, line)
  for _, hint in ipairs(host.adapter.hints or {}) do
    if (message .. "\n" .. line):find(hint[1]) then return hint[2] end
  end
  local missing = message:match("attempt to %a+ a nil value %(%a+ '([%w_]+)'%)")
  if not missing or #missing > 40 then return nil end
  if not host.adapter.expose and (PORTABLE[missing] or missing == "emu") then
    return ("`%s` is from another emulator's API; use %s, as %s has none of its own")
      :format(missing, PORTABLE[line:match("emu[.:]([%w_]+)") or missing] or "mcp", host.adapter.name)
  end
  local owner = line:match("([%w_]+)[.:]" .. missing)
  local name, certain = nearest(missing, owner)
  if PORTABLE[missing] and not certain and (owner == nil or owner == "emu") then
    return ("`%s` is from another emulator's API; use %s, or see mcp.help(\"native\") for %s's own")
      :format(missing, PORTABLE[missing], host.adapter.name)
  end
  if name then return ("did you mean %s?"):format(name) end
  if owner == "mcp" then return "mcp.help() lists the library" end
end

local ENDLESS = { "%f[%w]while[%s(]*true%f[%W]", "%f[%w]while[%s(]*1[%s)]*do", "%f[%w]until[%s(]*false%f[%W]" }
local WAITS = { "frameadvance", "runFrame", "emu%.yield", "mcp%.wait%s*%(" }

---@param code string
---@param patterns string[]
---@return boolean
local function has_any(code, patterns)
  for _, pattern in ipairs(patterns) do
    if string.find(code, pattern) then return true end
  end
  return false
end

---@param code string of a call that was stopped
---@param timed_out boolean
---@return string?
function hints.on_stop(code, timed_out)
  if not (timed_out and has_any(code, ENDLESS) and has_any(code, WAITS)) then return nil end
  return "a main loop never returns; to keep it running between calls, put it in mcp.spawn(function() ... end)"
end

return hints
