-- The bridge's own globals. In BizHawk and mGBA 0.10 all scripts share theirs, so they are copied when the bridge
-- loads, libraries too. An earlier script may have taken one of Lua's names for a variable, and those that scripts
-- do take are made anew here. boot.lua runs this file.

local boot = ...
local shared, libraries = _ENV, package.loaded
local assert, loadfile, pcall, rawget, setmetatable = assert, loadfile, pcall, rawget, setmetatable
local debug, io, os, string, table = libraries.debug, libraries.io, libraries.os, libraries.string, libraries.table

---@param value any
---@return boolean
local function is_luas_own(value)
  return pcall(debug.getupvalue, value, 1) and debug.getinfo(value, "S").what == "C"
end

local substitutes = { next = pairs({}) }

function substitutes.type(value)
  local name = string.match(table.pack(pcall(setmetatable, value))[2], "#1.*got (.*)%)") or "table"
  return string.find(" nil boolean number string table function thread ", " " .. name .. " ") and name or "userdata"
end

function substitutes.select(index, ...)
  local all = table.pack(...)
  if index == "#" then return all.n end
  return table.unpack(all, index < 0 and all.n + index + 1 or index, all.n)
end

---@param name string
---@return string as a compiled chunk holds it
local function dumped(name)
  local size = #name + 1
  local bytes = string.char(size & 0x7F | 0x80)
  while size > 0x7F do
    size = size >> 7
    bytes = string.char(size & 0x7F) .. bytes
  end
  return bytes .. name
end

---`loadfile` names a chunk after its file, so the name is changed in the compiled form, which is loaded again.
function substitutes.load(chunk, name, mode, ...)
  if substitutes.type(chunk) == "function" then
    local pieces = {}
    for piece in chunk do
      if piece == "" then break end
      pieces[#pieces + 1] = piece
    end
    chunk = table.concat(pieces)
  end
  local path = string.format("%schunk%p", boot.scratch, boot)
  local function through_file(data, ...)
    local file = assert(io.open(path, "wb"))
    file:write(string.byte(data) == 27 and "" or " ", data):close() -- Or a first line with "#" would be skipped.
    local fn, problem = loadfile(path, ...)
    os.remove(path)
    return fn, problem
  end
  name = name or chunk
  local fn, problem = through_file(chunk, mode, ...)
  if not fn then
    local shown = string.match(name, "^[=@](.*)") or string.format('[string "%s..."]', string.match(name, "[^\n]*"))
    return nil, (string.gsub(problem, "^.-(:%d+:)", function(line) return shown .. line end))
  end
  local compiled = string.dump(fn)
  local first, last = string.find(compiled, dumped("@" .. path), 1, true)
  if not first then return fn end
  return through_file(string.sub(compiled, 1, first - 1) .. dumped(name) .. string.sub(compiled, last + 1), "b", ...)
end

---@type function?
local raise

---`assert` names its caller's line, unless that has been stripped of them.
function substitutes.error(raised, level)
  local at = level ~= 0 and substitutes.type(raised) == "string" and debug.getinfo((level or 1) + 1, "Sl")
  raise(assert, at and at.currentline > 0 and at.short_src .. ":" .. at.currentline .. ": " .. raised or raised)
end

for name in string.gmatch([[assert collectgarbage getmetatable ipairs pairs pcall rawequal rawget rawlen rawset
  setmetatable tonumber tostring xpcall]], "%S+") do
  if substitutes.type(shared[name]) ~= "function" then
    return nil, "another script has replaced Lua's `" .. name .. "`; put emulua before it, and reload the game"
  end
end

local next = substitutes.next
---@type table<string, any>
local own = {}
-- A table with more members than this is a neighbour's data, not a library.
local MOST_MEMBERS = 400

---@param value any
---@return any
local function copy(value)
  if substitutes.type(value) ~= "table" or debug.getmetatable(value) then return value end
  local result, count = {}, 0
  for key, member in next, value do
    result[key], count = member, count + 1
    if count > MOST_MEMBERS then return value end
  end
  return result
end

for name, value in next, shared do own[name] = copy(value) end
for name in string.gmatch("coroutine debug io math os string table utf8", "%S+") do
  own[name] = copy(libraries[name])
end
for name, substitute in next, substitutes do own[name] = is_luas_own(own[name]) and own[name] or substitute end
raise = own.load(string.dump(function(check, raised) check(false, raised) end, true), "=emulua/base/globals", "b")
own._G, own.package, boot.shared = own, package, shared

-- mGBA has another `emu` for each game.
if substitutes.type(own.emu) ~= "table" then
  own.emu = nil
  setmetatable(own, { __index = function(_, name) return name == "emu" and rawget(shared, name) or nil end })
end

-- All strings have one metatable, whose methods are the shared library's.
local string_meta, methods = debug.getmetatable(""), setmetatable(copy(string), { __index = string })

---@param outer any
---@return any ...
local function leave(outer, ...)
  string_meta.__index = outer
  return ...
end

---`pcall`, with the string methods as they were when the bridge loaded.
---@param fn function
---@return boolean ok
---@return any ...
function boot.pcall(fn, ...)
  local outer = string_meta.__index
  string_meta.__index = methods
  return leave(outer, pcall(fn, ...))
end

return own
