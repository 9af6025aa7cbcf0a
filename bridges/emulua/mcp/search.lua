-- `mcp`: narrowing memory down to the places that behave like some value.
--
-- Memory is kept in blocks, each with its bytes and a bit for each offset that is still a candidate. A block that
-- has not changed, which is most of them, is judged with one string comparison.

local import = ...
local host = import("base.host")
local interrupts = import("base.interrupts")
local text = import("base.text")
local places = import("machine.places")
local raw = import("machine.raw")
local bits = import("mcp.search.bits")
local sieve = import("mcp.search.sieve")
local tasks = import("runtime.tasks")
local check = import("values.check")
local marks = import("values.marks")
local types = import("values.types")

interrupts.allow()

---@class Block
---@field region Region
---@field start integer
---@field data string with enough of the next block to finish a value
---@field set string its candidates

local BLOCK, SHOWN, MOST_ADDRESSES = bits.BLOCK, 8, 100000
---Below this many blocks, reading each is quicker than reading their regions.
local FEW_BLOCKS = 48

local LEAST, MOST = math.mininteger, math.maxinteger

---Each makes the test for one filter. `span` is where the type wraps around.
---@type table<string, fun(n: integer?, span: integer): Test>
local FILTERS = {
  changed = function() return { least = 0, most = 0, outside = true } end,
  unchanged = function() return { least = 0, most = 0 } end,
  increased = function(n, span) return n and { least = n, most = n, wrap = span } or { least = 1, most = MOST } end,
  decreased = function(n, span)
    return n and { least = -n % span, most = -n % span, wrap = span } or { least = LEAST, most = -1 }
  end,
  equals = function(n) return { least = n, most = n } end,
  differs = function(n) return { least = n, most = n, outside = true } end,
  above = function(n) return { least = n + 1, most = MOST } end,
  below = function(n) return { least = LEAST, most = n - 1 } end,
}
local RELATIVE = { changed = true, unchanged = true, increased = true, decreased = true }

---@class SearchState
---@field kind NumberType
---@field step integer between two candidates
---@field blocks? Block[]
---@field before? Block[]
---@field rom string
---@field filters integer
---@field count? integer
---@field valued boolean its first filter is the value that it began with

---@type table<table, SearchState>
local states = setmetatable({}, { __mode = "k" })

---@param blocks Block[]
---@return fun(block: Block): string the block's bytes now
local function reader(blocks)
  local whole = {}
  for _, block in ipairs(blocks) do
    local key = #blocks < FEW_BLOCKS and block or block.region
    whole[key] = whole[key] or raw.read(block.region, key.start or 0, key.size or #block.data)
  end
  return function(block) return whole[block] or whole[block.region]:sub(block.start + 1, block.start + #block.data) end
end

---@param blocks Block[]
---@param current fun(block: Block): string
---@param sift Sieve
---@return Block[]
local function narrow(blocks, current, sift)
  local kept = {}
  for _, block in ipairs(blocks) do
    local data = current(block)
    local set = sift(block.set, data, block.data)
    if set == block.set and data == block.data then
      kept[#kept + 1] = block
    elseif set ~= bits.NONE then
      kept[#kept + 1] = { region = block.region, start = block.start, data = data, set = set }
    end
  end
  return kept
end

---@param state table
---@param most integer
---@param each fun(region: Region, offset: integer, seen: table): any
---@return any[]
local function candidates(state, most, each)
  local list, seen = {}, {}
  for _, block in ipairs(state.blocks) do
    for _, at in ipairs(bits.list(block.set)) do
      if #list == most then return list end
      list[#list + 1] = each(block.region, block.start + at, seen)
    end
  end
  return list
end

---A search as it is shown: its hits have today's values, and not those of its last step.
---@param search table
---@return {count: integer, hits?: table[], note?: string}
local function view(search)
  local state = states[search]
  if state.rom ~= (host.loaded or {}).rom_hash then return { count = state.count, note = "made in another game" } end
  local hits = candidates(state, SHOWN, function(region, offset, seen)
    local hit = places.hit(region, offset, seen)
    hit.value = types.decode(state.kind, raw.read(region, offset, state.kind.size))
    return hit
  end)
  if state.count > 0 then return { count = state.count, hits = hits } end
  local cause = state.valued and state.filters == 1 and "nothing has that value"
    or ("filter %d left nothing, and s:undo() goes back to before it"):format(state.filters)
  return { count = 0, hits = hits,
    note = cause .. "; a number may be signed, BCD, off by one, one digit a byte, or of another width" }
end

local Search = {}

local Fields = { __pairs = function(search) return next, view(search) end }

function Fields.__index(search, key)
  if key == "count" then return states[search].count end
  return Search[key] or (key == "hits" or key == "note") and view(search)[key] or nil
end

---@param search any
---@return table
local function state_of(search)
  local state = states[search] or error('call a search\'s methods with a colon, as in s:filter("changed")', 0)
  if state.rom ~= host.game().rom_hash then error("that search was made in another game", 0) end
  return state
end

---@param blocks Block[]
---@return integer
local function count_in(blocks)
  local count, last, in_last = 0, nil, 0
  for _, block in ipairs(blocks) do
    if block.set ~= last then last, in_last = block.set, bits.count(block.set) end
    count = count + in_last
  end
  return count
end

---@param search table
---@param blocks Block[]
---@param before? Block[]
---@return table search
local function show(search, blocks, before)
  local state = states[search]
  state.blocks, state.before, state.count = blocks, before, tasks.unhooked(count_in, blocks)
  return search
end

---@param name string
---@param n? integer
---@param extra nil
---@return table self
function Search:filter(name, n, extra)
  if extra ~= nil then error("s:filter(how, n) has no use for a third argument", 0) end
  local state = state_of(self)
  local kind, make = state.kind, check.choice(name, "filter", FILTERS)
  name = name:lower()
  if n ~= nil and (name == "changed" or name == "unchanged") then error(name .. " takes no number", 0) end
  if n ~= nil or not RELATIVE[name] then
    n = check.integer(n, "the number", RELATIVE[name] and 0 or kind.least, RELATIVE[name] and kind.most - kind.least
      or kind.most)
  end
  if not state.blocks[1] then return self end -- So that a chain of filters shows which one was wrong.
  state.filters = state.filters + 1
  local test = make(n, kind.most - kind.least + 1)
  test.relative = RELATIVE[name]
  return show(self, tasks.unhooked(narrow, state.blocks, reader(state.blocks), sieve(kind, state.step, test)),
    state.blocks)
end

---@return table self
function Search:undo()
  local state = state_of(self)
  if not state.before then error("there is no filter to undo", 0) end
  state.filters = state.filters - 1
  return show(self, state.before)
end

---@return (integer|string)[] a number wherever that alone always reaches the byte
function Search:addresses()
  local state = state_of(self)
  if state.count > MOST_ADDRESSES then
    error(("over %d candidates are left; filter first"):format(MOST_ADDRESSES), 0)
  end
  return marks.as_hex(candidates(state, MOST_ADDRESSES, function(region, offset, seen)
    return places.written({ region = region, offset = offset }, seen)
  end))
end

---@param region Region
---@param size integer of a value
---@param step integer
---@param blocks Block[] added to
local function cut_up(region, size, step, blocks)
  local data, every = raw.read(region, 0, region.size), {}
  for at = 0, BLOCK - 1, step do every[#every + 1] = at end
  local all = bits.of(every)
  for start = 0, region.size - size, BLOCK do
    local part = data:sub(start + 1, start + BLOCK + size - 1)
    local set = #part == BLOCK + size - 1 and all or bits.of(table.move(every, 1, (#part - size) // step + 1, 1, {}))
    blocks[#blocks + 1] = { region = region, start = start, data = part, set = set }
  end
end

---@param game Game
---@return string[]
local function work_ram(game)
  if game.console.work then return game.console.work end
  local names = text.sorted_keys(game.regions)
  for _, name in ipairs(names) do
    local bare = name:lower():gsub("[ _]", "")
    if bare:find("workram") or bare:find("^main") or bare:find("^[wr]?d?ram$") then return { name } end
  end
  error(('say where to search, as in mcp.search{region = "%s"}; valid: %s')
    :format(names[1], table.concat(names, ", ")), 0)
end

local search = {}

---@param options? {value?: integer, type?: string, region?: string}|integer
---@return table
function search.search(options)
  options = check.options(type(options) == "number" and { value = options } or options, "value type region")
  local game, kind, blocks = host.game(), types.get(options.type), {}
  local step = kind.size ~= 3 and math.min(kind.size, game.console.cpu.aligns or 1) or 1
  for _, name in ipairs(options.region ~= nil and { options.region } or work_ram(game)) do
    local region = options.region ~= nil and places.region(name) or game.regions[name]
    if region then cut_up(region, kind.size, step, blocks) end
  end
  local result = setmetatable({}, Fields)
  marks.views[result] = view
  states[result] = { kind = kind, step = step, rom = game.rom_hash, filters = 0, valued = options.value ~= nil }
  show(result, blocks)
  return options.value ~= nil and result:filter("equals", options.value) or result
end

return search
