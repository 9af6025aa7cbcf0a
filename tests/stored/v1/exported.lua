-- Calls #1 to #2 on TINY QUEST (mgba), exported by emulua. It starts from the game as it is:
--   emulua run --timeout-ms 20000 FILE

local function show(...) if select("#", ...) > 0 then print(...) end end

-- #1: one hit
-- It gave: 93
show(mcp.run([[
mcp.wait(30) mcp.press('A') return mcp.read(0xC0A2)
]], "one hit"))

-- #2: another hit
-- It gave: nothing
show(mcp.run([[
mcp.press('A') mcp.wait(2) mcp.screenshot() mcp.save_state('stored') print('saved')
]], "another hit"))
