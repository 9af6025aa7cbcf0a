-- Argument checks whose errors say what is valid.

local import = ...
local text = import("base.text")
local render = import("values.render")

local check = {}

---@param value any
---@return string
function check.show(value)
  if type(value) == "string" then return text.quote(text.head(value, 60)) end
  return text.line(render.value(value, 60), 60)
end

---@param value any
---@param name string
---@param least integer
---@param most? integer
---@return integer
function check.integer(value, name, least, most)
  local whole = type(value) == "number" and math.tointeger(value)
  if whole and whole >= least and whole <= (most or whole) then return whole end
  error(("%s must be a whole number %s, not %s"):format(name,
    most and ("from %d to %d"):format(least, most) or ("of at least %d"):format(least), check.show(value)), 0)
end

---@generic T
---@param value T
---@param name string
---@param kind type
---@return T
function check.type(value, name, kind)
  if type(value) == kind then return value end
  error(("%s must be a %s, not %s"):format(name, kind, check.show(value)), 0)
end

---Look a name up in any case.
---@generic T
---@param name any
---@param what string
---@param choices table<string, T>
---@return T
function check.choice(name, what, choices)
  if choices[name] ~= nil then return choices[name] end
  for key, choice in pairs(choices) do
    if type(name) == "string" and key:lower() == name:lower() then return choice end
  end
  error(("unknown %s %s; valid: %s"):format(what, check.show(name), table.concat(text.sorted_keys(choices), ", ")), 0)
end

---@param options any
---@param names string the valid keys, with spaces between
---@return table
function check.options(options, names)
  for key in next, check.type(options or {}, "the options", "table") do
    if not (" " .. names .. " "):find(" " .. tostring(key) .. " ", 1, true) then
      error(("unknown option %s; valid: %s"):format(check.show(key), (names:gsub(" ", ", "))), 0)
    end
  end
  return options or {}
end

return check
