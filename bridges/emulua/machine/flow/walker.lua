-- Follows code from an instruction without running it: through jumps and branches, over calls, and up to its returns.
-- It keeps the stack pointer and the link register as sums, so a walk holds for any stack, and is remembered.

local import = ...
local host = import("base.host")
local interrupts = import("base.interrupts")
local map = import("machine.map")
local raw = import("machine.raw")

interrupts.allow()

---A register's value at the start of the walk, plus `offset`; if `loaded`, what lies at that address.
---@alias Sum {register: string, offset: integer, loaded?: boolean}

---A return, and what the registers hold after it. One that is left out is unchanged, and false is unknown.
---@alias Exit {step: Step, values: table<string, Sum|false>, mode?: string, switched?: boolean}

---@class Walk
---@field exits Exit[] the nearest first
---@field seen table<string, true> by `Walker.key`
---@field callees integer[]
---@field lowest Frame of those
---@field lost? boolean some path went where it cannot be followed

---It is for one job, in which the ROM does not change.
---@class Walker
---@field cpu Cpu
---@field private pages table<string, string>
---@field private shown table<integer, table|false> what the bus shows, by page
---@field private walks table<string, Walk>
local Walker = {}
Walker.__index = Walker

local PAGE, BEFORE, MOST_STEPS, STEPS_PAST_EXIT = 0x80, 4, 3000, 60

---@return Walker
function Walker.new()
  return setmetatable({ cpu = host.game().console.cpu, pages = {}, shown = {}, walks = {} }, Walker)
end

---Call when the game has run, and may have switched banks.
function Walker:look_again()
  self.shown = {}
end

---@param address integer
---@return Region? region
---@return integer? offset
---@return BoundArea? area
function Walker:behind(address)
  local inner = address % PAGE
  local page = self.shown[address - inner]
  if page == nil then
    local region, offset, _, area = map.behind(address - inner)
    page = region and offset and not region.is_io and { region, offset, area } or false
    self.shown[address - inner] = page
  end
  if page then return page[1], page[2] + inner, page[3] end
end

---The instruction at an address, in the bank of the first of `near` that lies in the same window.
---@param pc integer
---@param mode? string
---@param ... Frame near
---@return Frame
function Walker:frame(pc, mode, ...)
  local region, offset, area = self:behind(pc)
  for _, near in ipairs(area and area.bank and { ... } or {}) do
    if near.region == region and near.pc // area.bank == pc // area.bank then
      offset = select(2, self:behind(near.pc)) == near.offset and offset or near.offset + pc - near.pc
      break
    end
  end
  local inside = region and offset >= 0 and offset < region.size
  return { pc = pc, mode = mode, region = inside and region or nil, offset = inside and offset or nil }
end

---@param mode? string
---@return integer what the address of an instruction is a multiple of
function Walker:unit(mode)
  return self.cpu.units and self.cpu.units[mode] or 1
end

---@param frame Frame
---@return string the same for each mirror
function Walker.key(frame)
  return frame.region and frame.region.name .. frame.offset or tostring(frame.pc)
end

---@param frame Frame
---@return Step? step nil where there is no memory
---@return string bytes
function Walker:decode(frame)
  local region, offset = frame.region, frame.offset
  if not (region and offset) then return nil, "" end
  local start = offset - offset % PAGE
  local key = region.name .. start
  local kept = region.is_rom and self.pages or self.shown
  if not kept[key] then
    local first = math.max(start - BEFORE, 0)
    kept[key] = ("\0"):rep(first + BEFORE - start)
      .. raw.read(region, first, math.min(start + PAGE + self.cpu.longest, region.size) - first)
  end
  local page, at = kept[key] --[[@as string]], offset - start + 1
  local bytes = page:sub(at + BEFORE, at + BEFORE + self.cpu.longest - 1)
  return self.cpu.decode(bytes, frame.pc, frame.mode, page:sub(at, at + BEFORE - 1)), bytes
end

---@param values table<string, Sum|false>
---@param register? string
---@param offset integer
---@return Sum|false
local function sum(values, register, offset)
  local value = values[register]
  if value == nil then return register ~= nil and { register = register, offset = offset } end
  if offset == 0 then return value end
  return value and not value.loaded and { register = value.register, offset = value.offset + offset }
end

---@param before table<string, Sum|false>
---@param step Step
---@return table<string, Sum|false>
local function follow(before, step)
  if not (step.moves or step.stack ~= nil or step.switches or step.kind == "call") then return before end
  local values = {}
  for name, value in pairs(before) do values[name] = value end
  for _, move in ipairs(step.moves or {}) do
    local slot = not move.to and sum(before, "sp", move.offset)
    local name = slot and slot.register .. slot.offset -- What the walk itself has pushed is not in memory yet.
    if move.to then
      values[move.to] = sum(before, move.from, move.offset)
    elseif move.store then
      values[name or ""] = sum(before, move.store, 0)
    else
      values[move.load] = before[name]
      if before[name] == nil then
        values[move.load] = slot and { register = slot.register, offset = slot.offset, loaded = true }
      end
    end
  end
  if step.stack ~= nil then values.sp = step.stack and sum(before, "sp", step.stack) end
  if step.kind == "call" and not step.traps then values.lr = false end
  if step.switches then
    values.sp, values.other_sp = sum(before, "other_sp", 0), sum(before, "sp", 0)
    values.lr, values.other_lr = sum(before, "other_lr", 0), sum(before, "lr", 0)
    values.switched = not before.switched and values.sp
  end
  return values
end

---@param start Frame
---@param whole boolean go on after the first returns
---@param ... Frame whose banks are switched in
---@return Walk
function Walker:walk(start, whole, ...)
  local key = table.concat({ Walker.key(start), start.mode or "", whole and "whole" or "" }, " ")
  if not (start.region and start.region.is_rom) then key = key .. select(2, self:decode(start)) end
  for _, near in ipairs({ ... }) do key = key .. Walker.key(near) end
  if self.walks[key] then return self.walks[key] end
  local walk, queue = { exits = {}, seen = {}, callees = {}, lowest = start }, { { start.pc, start.mode, {} } }
  local limit, nth = MOST_STEPS, 0
  while queue[nth + 1] and nth < limit do
    nth = nth + 1
    local pc, mode, before = table.unpack(queue[nth], 1, 3)
    local frame = nth == 1 and start or self:frame(pc, mode, start, ...)
    local step = not walk.seen[Walker.key(frame)] and (self:decode(frame) or { kind = "unknown" })
    walk.seen[Walker.key(frame)] = true
    if step then
      walk.lowest = pc < walk.lowest.pc and frame.region == start.region and frame or walk.lowest
      local kind, values = step.kind, follow(before, step)
      mode = step.mode or mode
      walk.callees[#walk.callees + 1] = kind == "call" and step.target or nil
      if kind == "return" then
        table.insert(walk.exits, { step = step, values = values, mode = mode, switched = values.switched and true })
        local to = values.pc
        if to == false or to and not (to.loaded or to.register == "lr") then
          walk.lost = true -- A jump through another register may lead anywhere.
        elseif not whole then
          limit = math.min(limit, nth + STEPS_PAST_EXIT)
        end
      elseif kind == "jump" and step.target then
        queue[#queue + 1] = { step.target, mode, values }
      elseif kind == nil or kind == "call" then
        queue[#queue + 1] = { pc + step.size, mode, values }
      else
        walk.lost = true
      end
      if step.conditional then queue[#queue + 1] = { pc + step.size, mode, before } end
    end
  end
  walk.lost = walk.lost or nth == MOST_STEPS
  self.walks[key] = walk
  return walk
end

return Walker
