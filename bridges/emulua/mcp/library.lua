-- The `mcp` table. Each topic of the help is a module here, which is compiled when it is first used.

local import = ...
local boot = import("boot")

---Every function, by topic. The tests hold the help and the tool's description against this.
local FUNCTIONS = {
  time = "wait(frames) wait_until(fn, max_frames) frame() hold() release(reason) reset()",
  input = "press(buttons, frames, port) play(steps, port)",
  memory = [[read(place, type, region) write(place, value, type, region) bytes(place, length, region)
    hexdump(place, length, region) hex(digits) regions() registers(values)]],
  states = [[screenshot(part) record(file, action) save_state(name) load_state(name, options) states(options)
    snapshot() restore(snapshot, options)]],
  history = "undo(n, options) redo(n, options) rewind(frames, options) last_write(place, type)",
  callbacks = "on_frame(fn, label) spawn(fn, label) callbacks() clear(label)",
  files = "save(name, bytes) load(name) files()",
  replies = "more() last() info() help(topic) run(code, description)",
  search = "search(options)",
  code = [[who_writes(place, action, type) who_reads(place, action, type) run_until(place, action) step(n) trace(n)
    backtrace() disassemble(place, n, mode) references(place) call(place, registers, limit) profile(action)
    coverage(action)]],
  graphics = "sprites() what_draws(x, y) tiles(place, count, options) tilemap(layer) palette()",
  text = [[find(pattern, region) find_text(word, region) decode(place, table, length, region) encode(text, table)
    free_space(length, place)]],
  cheats = [[freeze(place, value, type, label) cheat_code(place, value, type) cheat(code, label)
    patch(place, bytes, region) patches() unpatch(which) apply_patch(file, options) export_patch(name, header)
    export_rom(name)]],
  symbols = "symbols(file)",
  labels = "label(place, name, note) labels(pattern)",
}

local library = {}

---Read every file that is compiled later, while the bridge's folder is sure to be reachable.
---@param kind string the emulator's
---@param ... string more modules
function library.read_ahead(kind, ...)
  local seen = {}
  local function read(module)
    if seen[module] or module == "boot" then return end
    seen[module] = true
    local source = boot.text_of(module:gsub("%.", "/") .. ".lua")
    for imported in source:gmatch('import%("([%w_.]+%w)"%)') do read(imported) end
  end
  for topic in pairs(FUNCTIONS) do read("mcp." .. topic) end
  for _, module in ipairs({ ... }) do read(module) end
  boot.text_of("help/mcp.md")
  if boot.has("help/" .. kind .. ".md") then boot.text_of("help/" .. kind .. ".md") end
end

---@param signature string
---@param most integer
local function refuse_extras(signature, most, ...)
  for at = most + 1, select("#", ...) do
    if select(at, ...) ~= nil then error(("mcp.%s has no use for argument %d"):format(signature, at), 0) end
  end
end

---@return table<string, function>
function library.new()
  local mcp = {}
  for topic, signatures in pairs(FUNCTIONS) do
    for name, parameters in string.gmatch(signatures, "([%w_]+)(%b())") do
      local fn, most = nil, select(2, string.gsub(parameters, "[%w_]+", ""))
      mcp[name] = function(...)
        if rawequal(..., mcp) then error(("write mcp.%s(...), with a dot"):format(name), 0) end
        if select("#", ...) > most then refuse_extras(name .. parameters, most, ...) end
        fn = fn or import("mcp." .. topic)[name]
        return fn(...)
      end
    end
  end
  return mcp
end

return library
