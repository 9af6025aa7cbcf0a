-- Who put a tile into video memory, when it does not lie in the ROM as it stands.

local import = ...
local host = import("base.host")
local capabilities = import("machine.capabilities")
local places = import("machine.places")
local hold = import("runtime.hold")
local tasks = import("runtime.tasks")
local timeline = import("runtime.timeline")

-- How far back it looks unasked, in frames: about three seconds' work.
local EMBEDDED, WINDOWLESS, WINDOW = 3600, 480, 120
local PACKED = "the ROM does not have these bytes as they stand, so they are packed or computed"

---@param where string
---@param length integer
---@return table? hit
---@return string advice
return function(where, length)
  local adapter, port = host.adapter, (host.game().console.ports or {})[places.of(where, 1).region.name]
  local watch = port and ("%q"):format(port) or ("%q"):format(where)
  if not capabilities.has("watch") then
    return nil, PACKED .. "; Mesen, mGBA or BizHawk can show who writes them"
  end
  local hit
  -- Going back would be a hitch in the person's play.
  if capabilities.has("rewind") and hold.held and tasks.current.is_call and timeline.watches == 0 then
    local frames = adapter.written and EMBEDDED or adapter.windowless and WINDOWLESS or WINDOW
    local could, found = pcall(import("mcp.history.last_write"), where, length, frames)
    hit = could and found
  end
  if not hit then
    return nil, ("%s; to see by whom, play to this scene again as the action of mcp.who_writes(%s, action)")
      :format(PACKED, watch)
  elseif hit.pc or hit.call or hit.dma then
    return hit, PACKED .. "; written_by put them there"
  end
  return hit, ("%s; they came in frame %d, so mcp.rewind(%d) and then mcp.who_writes(%s, 1) shows by whom")
    :format(PACKED, hit.frame, timeline.frame() - hit.frame, watch)
end
