-- Keeps a reply within its cap, and what was cut within reach of `mcp.more` and `mcp.last`.

local import = ...
local limits = import("base.limits")
local text = import("base.text")
local workspace = import("runtime.workspace")
local render = import("values.render")

local paging = {}

-- A page is never cut itself.
local PAGE, NOTE_BYTES = 5500, 250

---@param request table
---@return integer
function paging.room(request)
  return request.roomy and limits.kept_text or limits.reply_text
end

---Where the cut falls does not depend on the notices, so it is the same in a replay.
---@param room integer
---@param reply table its `output` and `text` are shortened in place
---@param values? table
function paging.fit(room, reply, values)
  local printed, shown = reply.output, reply.text
  if #printed + #shown <= room then return end
  room = room - NOTE_BYTES
  local head = text.head(printed, math.max(room - #shown, room // 2))
  local start = text.head(shown, room - #head)
  local kept = { output = printed:sub(#head + 1), values = values, shown = #start, at = 1, cut = #start < #shown }
  workspace.cut_reply = kept
  if #head < #printed then
    reply.output_digest = text.digest(printed)
    reply.output = ("%s\n[cut: %d more bytes of printed lines; mcp.more() gives the next part]")
      :format(head, #printed - #head)
  end
  if kept.cut then
    local size = values and type(values[1]) == "string" and (" of a %d-byte string"):format(#values[1]) or ""
    reply.text = ("%s\n[cut: the rest%s; mcp.more() gives the next part, and mcp.last() the values themselves]")
      :format(start, size)
  end
  reply.cut = kept.cut
end

---@return table
local function last_cut()
  return workspace.cut_reply or error("no reply has been cut", 0)
end

---@return string
function paging.more()
  local cut = last_cut()
  if not cut.rest then
    local rest = cut.cut and cut.values and render.values(cut.values, "\n", limits.kept_text):sub(cut.shown + 1)
    cut.rest = cut.output .. (rest and cut.output ~= "" and "\n" or "") .. (rest or "")
  end
  local page = text.head(cut.rest:sub(cut.at, cut.at + PAGE + 4), PAGE)
  cut.at = cut.at + #page
  local left = #cut.rest - cut.at + 1
  if left > 0 then return ("%s\n[%d more bytes: mcp.more()]"):format(page, left) end
  return #cut.rest < limits.kept_text - limits.reply_text and page .. "\n[end]"
    or page .. "\n[no more text was kept; mcp.last() has the values]"
end

---@return any ...
function paging.last()
  local values = last_cut().values or { n = 0 }
  return table.unpack(values, 1, values.n)
end

return paging
