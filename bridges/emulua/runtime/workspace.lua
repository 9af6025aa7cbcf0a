-- What calls leave for later calls, apart from callbacks and the machine itself. It is one table so that a
-- rehearsal can set all of it aside.

---@class Workspace
---@field env table the snippets' globals
---@field given table what lies behind them
---@field native table the emulator's part of that
---@field string_methods table what `("x"):method()` finds while users' code runs
---@field file_methods table likewise, for a file
---@field random integer[] the state of `math.random`
---@field symbols? SymbolTable
---@field unnamed_state? State
---@field cut_reply? table
---@field coverage_mark? string
---@field picture? string what the screen showed in `picture_frame`
---@field picture_frame? integer
---@field epoch? {time: integer, frame: integer} the time at a frame, for a clock that counts frames in a hold
---@field recorded? table in a replay, what `mcp.info` told the calls when they were recorded
return {}
