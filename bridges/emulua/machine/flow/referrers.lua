-- Searches the ROM for the instructions and pointers that name a place.

local import = ...
local host = import("base.host")
local interrupts = import("base.interrupts")
local text = import("base.text")
local areas = import("machine.areas")
local capabilities = import("machine.capabilities")
local code = import("machine.code")
local map = import("machine.map")
local operands = import("machine.operands")
local places = import("machine.places")
local raw = import("machine.raw")
local targets = import("machine.targets")
local tasks = import("runtime.tasks")

interrupts.allow()

---@class ReferenceSearch
---@field cpu Cpu
---@field rom Region
---@field bytes string
---@field log? string
---@field place Place
---@field address integer
---@field aliases table<integer, true>
---@field modes string[]
---@field seen table as for `map.address_of`
---@field found table<integer, table> by offset
local Search = {}
Search.__index = Search

local CODE, DATA = 1, 2
local CHUNK, SWEEP, FOLLOWED, WIDEST_BASE = 1024, 256, 12, 0xFF

---@param first integer
---@param count integer
---@return integer[]
local function in_a_row(first, count)
  local offsets = {}
  for index = 1, count do offsets[index] = first + index - 1 end
  return offsets
end

---@param offset integer
---@param flag integer
---@return boolean
function Search:logged(offset, flag)
  return self.log ~= nil and offset >= 0 and (self.log:byte(offset + 1) or 0) & flag ~= 0
end

---@param offset integer
---@return integer? pc where those bytes usually are on the bus
function Search:pc_of(offset)
  local start = offset - offset % CHUNK
  local key = "pc" .. start
  if self.seen[key] == nil then self.seen[key] = map.address_of(self.rom, start, self.seen) or false end
  return self.seen[key] and self.seen[key] + offset - start or nil
end

---@param offset integer
---@param mode string
---@return Step
function Search:decode(offset, mode)
  return self.cpu.decode(self.bytes:sub(offset + 1, offset + self.cpu.longest), self:pc_of(offset) or 0, mode)
end

---The log marks operands as code too, so the run of code that leads here is read from its start.
---@param offset integer
---@return boolean? ran nil if these bytes ran as a part of another instruction
function Search:ran(offset)
  if code.seen_in(offset) or not self:logged(offset, CODE) then return code.seen_in(offset) ~= nil end
  local start = offset
  while start > offset - SWEEP and self:logged(start - 1, CODE) do start = start - 1 end
  for _, mode in ipairs(self.cpu.aligns and {} or self.modes) do
    local at = start
    while at < offset do
      local step = self:decode(at, mode)
      at, mode = at + step.size, step.mode or mode
    end
    if at == offset then return true end
  end
  return self.cpu.aligns and true
end

---Whether an address, as the bytes at an offset name it, means the place.
---@param address? integer
---@param offset integer
---@return boolean means
---@return boolean? guess its bank is chosen elsewhere
function Search:means(address, offset)
  if not self.aliases[address] then return false end
  local place, pc = self.place, self:pc_of(offset)
  if not (place.region and pc) then return true end
  local region, at, switched = operands.behind(address, { address = pc, region = self.rom, offset = offset })
  return switched or not at or region == place.region and at == place.offset, switched or nil
end

---@param offset integer
---@param mode string
---@param kind string
---@param guess? boolean
function Search:add(offset, mode, kind, guess)
  local ran = self:ran(offset)
  if ran ~= nil and self:pc_of(offset) and not (self.found[offset] and self.found[offset].mode) then
    local step = kind == "pointer" and self:decode(offset, mode)
    self.found[offset] = { mode = mode, kind = kind, guess = guess, ran = ran, pointer = step and (step.literal
      and in_a_row(offset + step.literal - self:pc_of(offset), 4) or in_a_row(offset + 1, step.size - 1)) or nil }
  end
end

---@param offset integer
---@return boolean matched
function Search:try(offset)
  if offset < 0 then return false end
  -- Only on the ARM does the mode change what an instruction names.
  for _, mode in ipairs(self.cpu.units and self.modes or { self.modes[#self.modes] }) do
    local step = offset % (self.cpu.units and self.cpu.units[mode] or 1) == 0 and self:decode(offset, mode) or {}
    local kind = step.target and step.kind or step.use
    if kind then
      local address = operands.address(step, self:pc_of(offset) or 0)
      local means, guess = self:means(address, offset)
      -- Any bank may be the data's, and a pointer may be passed to the routine that switches to its own.
      if not means and (step.short and step.size > 2 and host.game().console.long_addresses
        and step.operand == self.address & 0xFFFF or kind == "pointer" and self.aliases[address]) then
        means, guess = true, true
      end
      local region = places.behind(self.place)
      -- A write to the ROM is meant for the mapper.
      if means and not (kind == "write" and region and region.is_rom and self.place.region) then
        self:add(offset, mode, kind, guess)
      end
      if means then return true end
    end
  end
  return false
end

---@param needle string
---@return fun(): integer? offsets
function Search:each(needle)
  local from = 1
  return function()
    local at = self.bytes:find(needle, from, true)
    from = at and at + 1
    return at and at - 1
  end
end

---@param offset integer
---@param size integer
---@param guess? boolean
function Search:add_pointer(offset, size, guess)
  local loaded = (self.cpu.word_loads or ""):find(self.bytes:sub(offset, offset), 1, true)
  if not (self.found[offset] or self:logged(offset, CODE) and not loaded) then
    self.found[offset] = { kind = "pointer", guess = guess, pointer = in_a_row(offset, size) }
  end
end

function Search:halves()
  ---@param address integer
  ---@param offset integer
  ---@return integer?
  local function resolve(address, offset)
    local pc = self:pc_of(offset) or 0
    local region, at = operands.behind(pc & 0xFF0000 | address, { address = pc, region = self.rom, offset = offset })
    return region == self.rom and at or nil
  end
  self.cpu.split_pointers(self.bytes, self.address & 0xFFFF, resolve, function(offset, low, high)
    local pc = self:pc_of(offset) or 0
    local means, guess = self:means(pc & 0xFF0000 | self.address & 0xFFFF, offset)
    self:add(offset, self.modes[#self.modes], "pointer", guess or not means or nil)
    if self.found[offset] then self.found[offset].pointer = { low, high } end
  end)
end

---For CPUs whose instructions hold an address.
function Search:operands()
  local words = {}
  for alias in pairs(self.aliases) do words[alias & 0xFFFF] = alias end
  for word, alias in pairs(words) do
    local short = word < 0x100 or word >= 0xFF00
    for offset in self:each(string.pack("<I2", word):sub(1, short and 1 or 2)) do
      if not self:try(offset - 1) and not short and word == self.address & 0xFFFF then
        local means, guess = self:means(alias, offset)
        local bank = self.place.region and select(2, map.address_of(self.place.region, self.place.offset, self.seen))
        -- A pointer into another bank has that bank's number beside it.
        local far = self.bytes:byte(offset + 3) == bank or self.bytes:byte(math.max(offset, 1)) == bank
        local long = host.game().console.long_addresses
        if long then
          far = self.aliases[(self.bytes:byte(offset + 3) or 0) << 16 | word]
          means = self.aliases[(self:pc_of(offset) or 0) & 0xFF0000 | word]
        end
        if means or far then self:add_pointer(offset, long and far and 3 or 2, not far and guess or nil) end
      end
    end
  end
end

---Look at the next instructions for those that reach the place through a register that holds a constant.
---@param offset integer of the instruction that loads it
---@param mode string
---@param value integer
function Search:follow(offset, mode, value)
  local step = self:decode(offset, mode)
  local holder, unknown = step.into, false
  ---@param name string
  local function register(name)
    unknown = unknown or name ~= holder
    return value
  end
  for _ = 1, FOLLOWED do
    offset = offset + step.size
    if offset + 4 > #self.bytes then return end
    local instruction = { bytes = self.bytes:sub(offset + 1, offset + 4), mode = mode }
    unknown, step = false, self:decode(offset, mode)
    local address, length, _, writes = self.cpu.touches(instruction, register)
    if address and not unknown and not step.literal and (self.address - address) % (1 << 32) < length then
      self:add(offset, mode, writes and "write" or "read")
    end
    for _, move in ipairs(step.moves or {}) do
      if (move.to or move.load) == holder then return end
    end
    if step.kind and not step.conditional then return end
  end
end

---For CPUs that load an address from a pool of constants.
function Search:constants()
  local region = places.behind(self.place)
  local lowest, needles = self.address - (region and region.is_rom and 0 or WIDEST_BASE), {}
  for alias in pairs(self.aliases) do needles[string.pack("<I4", alias):sub(2)] = true end
  needles[string.pack("<I4", math.max(lowest, 0)):sub(2)] = true
  for needle in pairs(needles) do
    for at in self:each(needle) do
      local value = at % 4 == 1 and string.unpack("<I4", self.bytes, at) or -1
      local exact = self.aliases[value] or region and region.is_rom and self.aliases[self.cpu.untag(value)]
      local loads = (exact or value >= lowest and value < self.address) and self.cpu.loaders(self.bytes, at - 1) or {}
      for _, load in ipairs(loads) do
        if exact then self:add(load.offset, load.mode, "pointer") end
        self:follow(load.offset, load.mode, exact and self.address or value)
      end
      if exact and not loads[1] then self:add_pointer(at - 1, 4) end
    end
  end
end

function Search:branches()
  local region, own = places.behind(self.place)
  if region ~= self.rom or not own then return end
  for offset = math.max(own - self.cpu.branch, 0), math.min(own + self.cpu.branch, #self.bytes - 1) do
    self:try(offset)
  end
  for start = 0, self.cpu.far_needles and #self.bytes - 1 or -1, CHUNK do
    local chunk, pc, tried = self.bytes:sub(start + 1, start + CHUNK), self.address + start - own, {}
    for _, from in ipairs({ pc, pc + CHUNK - 2 }) do
      for _, needle in ipairs(self.cpu.far_needles(self.address, from)) do
        local at = not tried[needle.bytes .. needle.back] and chunk:find(needle.bytes, 1, true)
        tried[needle.bytes .. needle.back] = true
        while at do
          self:try(start + at - 1 - needle.back)
          at = chunk:find(needle.bytes, at + 1, true)
        end
      end
    end
  end
end

---Code that has run comes first, and pointers that nothing has read come last.
---@return integer[] offsets
function Search:in_order()
  local offsets, ranks = {}, {}
  for offset, found in pairs(self.found) do
    local rank = found.ran and 0 or not found.mode and (self:logged(offset, DATA) and 2 or 6) or 4
    offsets[#offsets + 1], ranks[offset] = offset, (rank + (found.guess and 1 or 0)) * #self.bytes + offset
  end
  table.sort(offsets, function(a, b) return ranks[a] < ranks[b] end)
  return offsets
end

---@param place Place
---@return ReferenceSearch search that is over
function Search.run(place)
  local rom, cpu = places.region("rom"), code.cpu()
  local logged = capabilities.has("coverage") and rom.size <= (host.adapter.largest_log or rom.size)
  local self = setmetatable({ cpu = cpu, rom = rom, bytes = raw.read(rom, 0, rom.size), place = place, aliases = {},
    address = places.address(place), modes = text.sorted_keys(cpu.modes), seen = {}, found = {},
    log = logged and tasks.on_host(tasks.unhooked, host.adapter.code_log) or nil }, Search)
  for _, alias in ipairs(targets.of(place, 1).addresses) do
    -- A bank's code is written for one window, whichever others could show it.
    self.aliases[alias] = alias == self.address or not (areas.at(alias) or {}).bank
      or host.game().console.long_addresses or nil
  end
  if cpu.loaders then self:constants() else self:operands() end
  if cpu.split_pointers and self.address & 0xFF00 ~= 0 then self:halves() end
  self:branches()
  return self
end

return Search
