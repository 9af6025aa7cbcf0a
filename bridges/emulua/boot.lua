-- Loads the bridge's modules from its own folder, apart from `require` and from other scripts.
-- An adapter runs this file with the folder that holds `emulua/`, and gets `import` back.

---@type string
local folder = ... .. "emulua/"

---@type table<string, any>
local modules = {}
---@type table<string, string>
local texts = {}

---The text of one of the bridge's files. It is kept, because some hosts change the working
---directory between events, and because an upgrade may replace the files under a running bridge.
---@param name string
---@return string
local function text_of(name)
  if not texts[name] then
    local file = assert(io.open(folder .. name, "rb"))
    texts[name] = file:read("a")
    file:close()
  end
  return texts[name]
end

---@param name string a module's path below `emulua/`, with dots
---@return any
local function import(name)
  if modules[name] == nil then
    local path = name:gsub("%.", "/")
    modules[name] = assert(load(text_of(path .. ".lua"), "=emulua/" .. path, "t"))(import)
  end
  return modules[name]
end

---@param name string
---@return boolean
local function has(name)
  local file = not texts[name] and io.open(folder .. name, "rb")
  if file then file:close() end
  return (texts[name] or file) and true or false
end

modules.boot = { folder = folder, text_of = text_of, has = has }
return import
