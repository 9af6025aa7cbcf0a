-- Values that are written again after every frame.

local import = ...
local host = import("base.host")
local access = import("machine.access")
local places = import("machine.places")
local raw = import("machine.raw")
local writes = import("machine.writes")
local callbacks = import("runtime.callbacks")
local msgpack = import("values.msgpack")

---@class Frozen
---@field region? string without one, the offset is on the bus
---@field offset integer
---@field data string

local freezes = {}

function freezes.clear()
  callbacks.remove_where(function(callback) return callback.frozen ~= nil end)
end

host.on_game_change(freezes.clear) -- In another game, the same address is something else.

---@param frozen Frozen
---@param label string
function freezes.keep(frozen, label)
  local region, offset, data = frozen.region and places.region(frozen.region), frozen.offset, frozen.data
  callbacks.remove_where(function(old)
    return old.frozen and old.frozen.region == frozen.region and old.frozen.offset == offset
  end)
  callbacks.add(host.frame_event(), function()
    if not region then return access.write({ address = offset }, data) end
    if raw.read(region, offset, #data) ~= data then writes.put(region, offset, data) end
  end, label, { frozen = frozen })
end

---@return table[] as a checkpoint stores them
function freezes.stored()
  local list = {}
  for _, callback in ipairs(callbacks.of(host.frame_event())) do
    local frozen = callback.frozen
    list[#list + 1] = frozen and { region = frozen.region, offset = frozen.offset, data = msgpack.bytes(frozen.data),
      label = callback.origin.label, id = callback.id }
  end
  return list
end

return freezes
