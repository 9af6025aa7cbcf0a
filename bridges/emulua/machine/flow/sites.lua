-- Tells one instruction with its first callers from another, quickly enough to be asked at each access.

local import = ...
local host = import("base.host")
local interrupts = import("base.interrupts")
local code = import("machine.code")
local Unwinder = import("machine.flow.unwinder")
local Walker = import("machine.flow.walker")
local map = import("machine.map")
local raw = import("machine.raw")

interrupts.allow()

---One way in which the CPU came to an instruction: where the return addresses lie on the stack, and what they are.
---@alias Way {key: string, link?: integer, slots: {first: integer, bytes: string}[]}

---@class Sites
---@field unwinder Unwinder
---@field private known table<string, {region?: Region, offset: integer, length: integer, ways: Way[]}>
---@field private count integer
local Sites = { CALLERS = 3 }
Sites.__index = Sites

local DEEPEST, MOST_WAYS = 1024, 4096

---@return Sites
function Sites.new()
  return setmetatable({ unwinder = Unwinder.new(), known = {}, count = 0 }, Sites)
end

---The callers of an instruction that is running, or has just run.
---@param pc integer
---@param registers table<string, integer>
---@param done? boolean
---@param most? integer
---@return Frame[]
function Sites:frames(pc, registers, done, most)
  local cpu = self.unwinder.cpu
  local moved = done and cpu.decode and cpu.decode(code.bytes_at(pc) .. "\0", pc, code.mode(registers)).stack
  if moved then registers.sp = registers.sp - moved end
  return self.unwinder:frames(pc, registers, most)
end

---@private
---@param site table
---@param pc integer
---@param sp integer
---@param done? boolean
---@return string key
function Sites:learn(site, pc, sp, done)
  local unwinder, registers = self.unwinder, host.adapter.registers()
  local frames = self:frames(pc, registers, done, Sites.CALLERS)
  local way, stack, names = { slots = {} }, unwinder:stack(sp, DEEPEST), { Walker.key(frames[0]) }
  for index, frame in ipairs(frames) do
    -- What was interrupted is never the same twice.
    names[index + 1] = frame.interrupt and "interrupt" or Walker.key(frame)
    local first = not frame.interrupt and frame.slot and frame.slot - sp + 1
    if first and first > 0 and first + frame.link - 1 <= #stack then
      table.insert(way.slots, { first = first, bytes = stack:sub(first, first + frame.link - 1) })
      site.length = math.max(site.length, first + frame.link - 1)
    elseif not frame.interrupt then
      way.link = registers[unwinder.cpu.link_register]
    end
  end
  site.region, site.offset = unwinder.walker:behind(unwinder.cpu.top_of_stack and unwinder.cpu.top_of_stack(sp) or sp)
  way.key, site.ways[#site.ways + 1], self.count = table.concat(names, " "), way, self.count + 1
  return way.key
end

---@param name string
---@return integer
local function register(name)
  local adapter = host.adapter
  return adapter.register and adapter.register(name) or adapter.registers()[name] or 0
end

---@param pc integer
---@param done? boolean
---@return string key
function Sites:key(pc, done)
  local region, offset = map.behind(pc)
  local cpu, own = self.unwinder.cpu, region and region.is_rom and offset or pc .. code.bytes_at(pc)
  if not cpu.decode then return tostring(own) end
  if self.count > MOST_WAYS then self.known, self.count = {}, 0 end
  local sp = register("sp")
  local name = own .. " " .. sp
  local site = self.known[name] or { length = 0, ways = {} }
  self.known[name] = site
  local stack = site.length > 0 and raw.read(site.region, site.offset, site.length) or ""
  for _, way in ipairs(site.ways) do
    local same = not way.link or way.link == register(cpu.link_register)
    for _, slot in ipairs(way.slots) do
      same = same and stack:sub(slot.first, slot.first + #slot.bytes - 1) == slot.bytes
    end
    if same then return way.key end
  end
  return self:learn(site, pc, sp, done)
end

return Sites
