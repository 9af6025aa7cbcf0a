-- Shows lua-language-server the bridge's modules as ones that it understands. It edits only what the server reads.

---Edits for one file, as the server's plugin interface wants them.
---@param uri string
---@param text string
---@return {start: integer, finish: integer, text: string}[]
function OnSetText(uri, text)
  local edits = {}
  local function replace(start, length, new)
    edits[#edits + 1] = { start = start, finish = start + length - 1, text = new }
  end

  -- `runtime.special` would do this for a global, but `import` is a local. `boot` is no file's value.
  for start, name in text:gmatch('()%f[%w_]import%("([^"]+)"%)') do
    if name ~= "boot" then replace(start, #"import", "require") end
  end

  -- The server lets any field of a plain table pass, so each module's table becomes a class.
  local module = uri:match(".*/bridges/emulua/(.+)%.lua$")
  if not module then return edits end
  local class = ("---@class module.%s\n"):format((module:gsub("/", ".")))
  local wrapped_at, wrapped = text:match("\n()return setmetatable%(([%w_]+),")
  local name = wrapped or text:match("\nreturn ([%w_]+)%s*$")
  local typed = text:match("\n%-%-%-@type [^\n]*\n()return ")
  local literal = text:match("\n()return {[^}]")
  if name then
    local before, start = text:match("([^\n]*)\n()local " .. name .. " = [{s]")
    local annotated = start and (before:find("^%-%-%-@class") or before:find("^%-%-%-@field")
      or before:find("^%-%-%-@type"))
    if start and not annotated then replace(start, #"local", class .. "local") end
  end
  -- A returned expression takes no class or type, so a local is returned in its place.
  if wrapped or typed or literal then
    replace(wrapped_at or typed or literal, #"return", ((wrapped or typed) and "" or class) .. "local module =")
    replace(#text, 1, ("%s\nreturn %s\n"):format(text:sub(-1), wrapped or "module"))
  end
  return edits
end
