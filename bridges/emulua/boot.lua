-- Loads the bridge's modules from its own folder, apart from `require` and from other scripts.
-- An entry script runs this file with the folder that holds `emulua/`, and gets `import` back, or nil and why not.
-- Like those scripts, it must compile on any Lua.

if _VERSION < "Lua 5.4" then
  return nil, "this emulator has " .. _VERSION .. ", and emulua needs 5.4; use a newer build of it"
end

---@type string
local folder = ... .. "emulua/"

---`scratch` begins the name of any file that `load` needs.
local boot = { folder = folder, scratch = folder }
local own, problem = loadfile(folder .. "base/globals.lua")(boot)
if not own then return nil, problem end
local assert, io, load, string = own.assert, own.io, own.load, own.string

---@type table<string, any>
local modules = { boot = boot }
---@type table<string, string>
local texts = {}

---The text of one of the bridge's files. It is kept, because some hosts change the working
---directory between events, and because an upgrade may replace the files under a running bridge.
---@param name string
---@return string
function boot.text_of(name)
  if not texts[name] then
    local file = assert(io.open(folder .. name, "rb"))
    texts[name] = file:read("a")
    file:close()
  end
  return texts[name]
end

---@param name string
---@return boolean
function boot.has(name)
  local file = not texts[name] and io.open(folder .. name, "rb")
  if file then file:close() end
  return (texts[name] or file) and true or false
end

---@param name string a module's path below `emulua/`, with dots
---@return any
local function import(name)
  if modules[name] == nil then
    local path = string.gsub(name, "%.", "/")
    modules[name] = assert(load(boot.text_of(path .. ".lua"), "=emulua/" .. path, "t", own))(import)
  end
  return modules[name]
end

return import
