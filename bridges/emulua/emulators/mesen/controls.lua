-- Mesen's buttons, pictures, states and reset.

local import = ...
local adapter = import("emulators.mesen.adapter")
local memories = import("emulators.mesen.memories")
local tasks = import("runtime.tasks")
local timeline = import("runtime.timeline")

local PORTS = 5

function adapter.buttons(port)
  local names = {}
  for name, state in pairs(port <= PORTS and emu.getInput(port - 1) or {}) do
    if type(state) == "boolean" then names[#names + 1] = name end
  end
  return names
end

local controls = {
  ---By port, what is set each time that Mesen has polled the pads: the snippets' buttons, or those that are forced.
  ---@type table<integer, table<string, boolean|number>>
  pressed = {},
  at_frame_end = false,
}

local own = controls.pressed

-- The port goes third, whatever the reference says. Buttons left out stay the user's.
---@param port integer
---@param buttons table<string, boolean|number>
local function set_now(port, buttons)
  if controls.at_frame_end then return end
  -- This frame's poll may be over, and the GBA has then copied the pad to its register.
  emu.setInput(buttons, 0, port - 1)
  if memories.console_type ~= "Gba" then return end
  local pad, released = emu.getInput(0), 0
  for bit, name in ipairs({ "a", "b", "select", "start", "right", "left", "up", "down", "r", "l" }) do
    released = released | (pad[name] and 0 or 1 << bit - 1)
  end
  emu.setState({ ["controlManager.activeKeys"] = released })
end

function adapter.set_buttons(port, down)
  local now = {}
  for name in pairs(own[port] or {}) do now[name] = false end
  for name in pairs(down) do now[name] = true end
  own[port] = next(down) and down or nil
  set_now(port, now)
end

adapter.polls_pad = true

function adapter.pad()
  local pad = {}
  for port = 1, PORTS do
    for name, state in pairs(emu.getInput(port - 1)) do pad[port .. name] = state end
  end
  return pad
end

local forced

function adapter.force_pad(pad)
  if pad == forced then return end
  forced, controls.pressed = pad, pad and {} or own
  for key, state in pairs(pad --[[@as table?]] or {}) do
    local port = tonumber(key:sub(1, 1)) --[[@as integer]]
    controls.pressed[port] = controls.pressed[port] or {}
    controls.pressed[port][key:sub(2)] = state
  end
  for port, buttons in pairs(pad and controls.pressed or {}) do set_now(port, buttons) end
end

---@param width integer
---@param height integer
---@return string
local function bitmap_header(width, height)
  return string.pack("<c2I4I4I4I4i4i4I2I2c24", "BM", 54 + width * height * 4, 0, 54, 40, width, -height, 1, 32, "")
end

local seen_bright, widths = false, {}

-- At the end of a frame, `takeScreenshot` still has the frame before, so the pixels are read instead.
-- When the handhelds' frame blending is on, those come blended with black.
function adapter.screenshot()
  if adapter.windowless and timeline.frames == 0 then -- Nothing has been drawn yet.
    local size = emu.getScreenSize()
    return bitmap_header(size.width, size.height) .. string.rep("\0", size.width * size.height * 4)
  end
  if not controls.at_frame_end then return emu.takeScreenshot() end
  return tasks.unhooked(function()
    local pixels, rows = emu.getScreenBuffer(), {}
    widths[#pixels] = widths[#pixels] or emu.getScreenSize().width -- Asking costs as much as the pixels do.
    if (memories.console_type == "Gameboy" or memories.console_type == "Gba") and not seen_bright then
      local all = 0
      for index = 1, #pixels do all = all | pixels[index] end
      seen_bright = all & 0x808080 ~= 0
      for index = 1, seen_bright and 0 or #pixels do
        pixels[index] = pixels[index] << 1 | pixels[index] >> 6 & 0x010101
      end
    end
    local width, height = widths[#pixels], #pixels // widths[#pixels]
    local layout = "<" .. ("I4"):rep(width)
    rows[1] = bitmap_header(width, height)
    for row = 1, height do rows[row + 1] = layout:pack(table.unpack(pixels, (row - 1) * width + 1, row * width)) end
    return table.concat(rows)
  end)
end

-- Mesen's leave to use states ends early if a second CPU runs meanwhile, as the SNES's does during a save.
---@param fn function
---@return function
local function if_allowed(fn)
  return function(...)
    local ok, result = pcall(fn, ...)
    if ok then return result end
    if not tostring(result):find("exec memory operation") then error(result, 0) end
  end
end

adapter.save_state = if_allowed(emu.createSavestate)
adapter.load_state = if_allowed(function(data) return emu.loadSavestate(data) end)
adapter.reset = emu.reset

function adapter.wake()
  if memories.HAS_RESET then return emu.reset() end -- No script can undo the SNES's `stp`.
  emu.setState({ ["cpu.haltCounter"] = 0, ["cpu.stopped"] = false, ["cpu.halted"] = false })
end

-- This writes the battery files, and leaves the window for the launcher to end.
function adapter.quit()
  if not import("base.home").throwaway then emu.stop(0) end
end

return controls
