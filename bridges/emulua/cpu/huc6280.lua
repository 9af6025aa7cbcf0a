-- The HuC6280 of the PC Engine. capstone's 65C02 would misread its block moves and bank switches.

---@type Cpu
return { order = "<", longest = 7, modes = {} }
