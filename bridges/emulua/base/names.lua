-- Spells a file's name for `io`. On Windows that takes the system's code page, unless the emulator has asked for UTF-8.
-- `emulua setup` leaves the code page's table, and a file whose name tells which it is.

local import = ...
local files = import("base.files")
local home = import("base.home")

local names = {}

local INSTALLED = home.root .. "/bridges/emulua/"

---For each character beyond ASCII, its bytes in the code page; true if `io` takes UTF-8.
---@type table<string, string>|true|nil
local spellings = not home.windows or nil

---@return table<string, string>|true
local function read_spellings()
  if files.read(INSTALLED .. "utf-8 \u{E9}.txt", 0) then return true end
  local found, rows = {}, files.read(INSTALLED .. "code-page.txt")
  if not rows then error("for names beyond ASCII, the person must run `emulua setup` once", 0) end
  for character, bytes in string.gmatch(rows, "([^ ]+) ([^\n]+)\n") do found[character] = bytes end
  return found
end

---@param name string in UTF-8
---@return string
function names.for_io(name)
  if spellings == true or not (string.find(name, "[\128-\255]") and utf8.len(name)) then return name end
  spellings = spellings or read_spellings()
  return spellings == true and name or (string.gsub(name, "[\194-\244][\128-\191]*", function(character)
    return spellings[character]
      or error(('Lua cannot open a name with "%s", which this Windows\' code page lacks; rename the file')
        :format(character), 0)
  end))
end

---Open a file that an emulator has named, for reading.
---@param path? string in UTF-8
---@return file*?
function names.open(path)
  local known, spelt = pcall(names.for_io, path)
  return path and known and io.open(spelt, "rb") or nil
end

return names
