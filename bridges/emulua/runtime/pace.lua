-- How much of each frame the bridge may spend listening for calls while the game runs.
--
-- An emulator at normal speed sleeps through most of a frame, and the bridge can have that time.
-- No API tells how long it is, so the budget follows the one thing that can be measured everywhere:
-- frames per wall-clock second. It grows while the game keeps its rate, and shrinks when it does not.

local import = ...
local clock = import("base.clock")

local pace = {
  ---The game runs faster than any console does: the user is fast-forwarding.
  fast = false,
}

local FIRST_BUDGET, MOST_BUDGET, STEP = 0.008, 0.012, 0.001
local FAST_FPS, NORMAL_FPS, TOLERANCE = 66, 59.7, 1.5
---After a call, more are likely for a while.
local ATTENTIVE_SECONDS = 5

local budget, ceiling, usual_fps, shortfall = FIRST_BUDGET, MOST_BUDGET, NORMAL_FPS, 0
local second, frames, lingered, measurable = 0, 0, 0, false
local last_call, served = -math.huge, false
---@type number?
local linger_began

---@param now integer
local function review(now)
  pace.fast = frames > FAST_FPS
  if measurable and now == second + 1 and not pace.fast then
    -- Whole frames a second are a coarse measure, so the shortfall is added up over several.
    shortfall = math.max(shortfall + usual_fps - frames, -1)
    if lingered == 0 then
      usual_fps, shortfall = math.min((usual_fps + frames) / 2, NORMAL_FPS), 0
    elseif shortfall > TOLERANCE then
      ceiling = math.max(budget - STEP * 1.5, 0)
      budget, shortfall = math.max(ceiling - STEP * math.min(shortfall, 4) / 4, 0), 0
    else
      ceiling = math.min(ceiling + STEP / 10, MOST_BUDGET)
      budget = math.min(budget + STEP, ceiling)
    end
  end
  if now - last_call > ATTENTIVE_SECONDS then budget, ceiling = FIRST_BUDGET, MOST_BUDGET end
  second, frames, lingered, measurable = now, 0, 0, true
end

---@param now integer `clock.seconds()`
function pace.frame(now)
  if now ~= second then review(now) end
  frames, served, linger_began = frames + 1, false, nil
  if frames > FAST_FPS then pace.fast = true end
end

---The bridge itself stops or hurries the game, so this second says nothing about its rate.
function pace.disturb()
  frames, measurable, pace.fast = 0, false, false
end

function pace.note_call()
  last_call, served, linger_began = clock.seconds(), true, linger_began or clock.now()
end

---@param can_sleep boolean listening costs no CPU
---@return boolean
function pace.may_linger(can_sleep)
  if pace.fast or second - last_call > ATTENTIVE_SECONDS then return false end
  -- Leaving every fourth frame alone lets a fast-forward get ahead far enough to be noticed.
  if not served and not (can_sleep and frames % 4 ~= 0) then return false end
  linger_began = linger_began or clock.now()
  if clock.now() - linger_began >= budget then return false end
  lingered = lingered + 1
  return true
end

return pace
