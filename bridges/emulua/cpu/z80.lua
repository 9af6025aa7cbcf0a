-- The Z80 of the Master System and the Game Gear, which capstone lacks.

---@type Cpu
return { order = "<", longest = 4, modes = {} }
