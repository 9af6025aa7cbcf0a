-- Splits a text file into numbered lines, however an editor saved it, and words errors about them.
--
-- Its users keep to linear time by anchoring their patterns, and by never putting two repeats that match
-- the same character side by side. They spell out [ \t], because %s depends on the host's locale.

local import = ...
local interrupts = import("base.interrupts")

interrupts.allow()

local lines = {}

local BOM = "\xEF\xBB\xBF"
local QUOTED_CHARACTERS = 60 -- enough to recognise a line by

---Shortens text and escapes what cannot be shown, so that a message is always brief and valid UTF-8.
---@param text string
---@return string
function lines.quote(text)
  local valid = utf8.len(text)
  local cut = QUOTED_CHARACTERS + 1
  if valid then cut = utf8.offset(text, cut) or #text + 1 end
  local shown = text:sub(1, cut - 1):gsub(valid and "[\0-\8\10-\31\127]" or "[^\t -~]", function(character)
    return ("\\x%02X"):format(character:byte())
  end)
  return '"' .. shown .. (cut <= #text and '..."' or '"')
end

---@param number integer
---@param line string
---@param advice string what is wrong, and the fix
function lines.fail(number, line, advice)
  error(("line %d: cannot read %s: %s"):format(number, lines.quote(line), advice), 0)
end

---Fails unless `part`, a piece of the line that ends up in results, is UTF-8. Comments need not be.
---@param number integer
---@param line string
---@param part string
function lines.check_utf8(number, line, part)
  if not utf8.len(part) then lines.fail(number, line, "it is not UTF-8; save the file as UTF-8") end
end

---Iterates over the lines that are not blank, without their indentation but with their trailing spaces.
---@param text string
---@return fun(): integer?, string?
function lines.each(text)
  if text:find("\0", 1, true) or text:find("^\xFF\xFE") or text:find("^\xFE\xFF") then
    error("the file is UTF-16 or is not text; save it as UTF-8", 0)
  end
  local ctrl_z = text:find("\26", 1, true) -- DOS editors end a file with it
  if ctrl_z and not text:find("[^\26\r\n]", ctrl_z) then text = text:sub(1, ctrl_z - 1) end
  local number, next_line = 0, (text:gsub("\r\n?", "\n") .. "\n"):gmatch("([^\n]*)\n")
  return function()
    for line in next_line do
      number = number + 1
      -- Files that were joined end to end have a BOM in the middle too.
      local start = line:find("[^ \t]", line:sub(1, #BOM) == BOM and #BOM + 1 or 1)
      if start then return number, line:sub(start) end
    end
  end
end

return lines
