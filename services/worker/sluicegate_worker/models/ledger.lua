-- One worker reports on its calls to one endpoint and asks to start more. Times are Redis's own.
-- KEYS: the endpoint's state; its workers, each as "seen_at calls_in_flight waiting_since".
-- ARGV: the worker; the numbers below, where a limit of 0 is none; the expected tokens of each waiting call.
local me = ARGV[1]
local function number(index) return tonumber(ARGV[index]) end
local lease, concurrency, requests_per_second, tokens_per_second = number(2), number(3), number(4), number(5)
local in_flight, share, sent, throttled = number(6), number(7), number(8), number(9)
local answered, token_correction = number(10), number(11)
local FIXED_ARGUMENTS = 11
local waiting = #ARGV - FIXED_ARGUMENTS

local BURST = 1         -- seconds of unused rate that may be caught up
local SETTLE = 1        -- seconds in which every busy worker reports to a Redis that came up empty
local TURN = 0.25       -- seconds after which a waiting worker goes first
local SLOWEST_PACE = 1  -- requests a second
local CALM_WINDOWS = 8  -- windows without a 429 after which pacing ends

local clock = redis.call('TIME')
local now = tonumber(clock[1]) + tonumber(clock[2]) / 1e6

local state = {
  created_at = now, answered_at = 0, next_request_at = now, next_token_at = now,
  pace = 0, window_at = now, sent = 0, throttled = 0, background = 0, just_cut = 0, calm = 0,
  last_accepted = 0,
}
local stored = redis.call('HGETALL', KEYS[1])
for i = 1, #stored, 2 do state[stored[i]] = tonumber(stored[i + 1]) end
if answered > 0 then state.answered_at = now end

-- Cut the pace to what the server accepted, then raise it again. 429s that go on after a cut aren't
-- caused by our rate: they become the background, and only an excess over that leads to another cut.
local function adjust_pace(seconds)
  local refused = math.min(1, state.throttled / math.max(state.sent, 1))
  if state.just_cut > 0 then state.background = math.min(refused, 0.5) end
  -- A server's window isn't ours: one of ours can fall wholly in the shadow of the burst before it.
  local accepted = state.sent * (1 - refused) / seconds
  local sustained = math.max(accepted, (accepted + state.last_accepted) / 2)
  state.last_accepted = accepted
  local expected = state.sent * state.background
  local noise = 2 + 2 * math.sqrt(expected * (1 - state.background))
  state.just_cut = 0
  state.calm = state.throttled == 0 and state.calm + 1 or 0
  if state.throttled > expected + noise then
    state.pace = math.max(SLOWEST_PACE, sustained)
    state.just_cut = 1
  elseif state.calm >= CALM_WINDOWS or state.pace > 1e6 then
    state.pace, state.background = 0, 0
  elseif state.pace > 0 then
    local fast = state.calm >= 3 or state.background >= 0.15
    state.pace = state.pace * (fast and 1.5 or 1.1) + 0.5
  end
end

if now - state.window_at > 60 then
  state.pace, state.background, state.just_cut, state.last_accepted = 0, 0, 0, 0
  state.window_at, state.sent, state.throttled = now, 0, 0
end
if state.sent == 0 and state.pace == 0 then state.window_at = math.max(state.window_at, now - 0.5) end
state.sent, state.throttled = state.sent + sent, state.throttled + throttled
if now - state.window_at >= 1 then
  adjust_pace(now - state.window_at)
  state.window_at, state.sent, state.throttled = now, 0, 0
end

local workers, elsewhere, waiting_since, longest_wait_since = 1, 0, now, now
local reports = redis.call('HGETALL', KEYS[2])
for i = 1, #reports, 2 do
  local seen_at, held, since = string.match(reports[i + 1], '(%S+) (%S+) (%S+)')
  seen_at, held, since = tonumber(seen_at), tonumber(held), tonumber(since)
  if reports[i] == me then
    if since > 0 then waiting_since = since end
  elseif now - seen_at > lease then
    redis.call('HDEL', KEYS[2], reports[i])
  else
    workers, elsewhere = workers + 1, elsewhere + held
    if since > 0 and now - seen_at < 2 * TURN then longest_wait_since = math.min(longest_wait_since, since) end
  end
end

local room = waiting
if longest_wait_since < math.min(waiting_since, now - TURN) then room = 0 end
if concurrency > 0 then
  room = math.min(room, concurrency - elsewhere - in_flight)
  if now - state.created_at < SETTLE then room = math.min(room, share - in_flight) end
end

local rate = requests_per_second
if state.pace > 0 and (rate == 0 or state.pace < rate) then rate = state.pace end
-- A server that is throttling has no room for a burst.
state.next_request_at = math.max(state.next_request_at, now - (state.pace > 0 and TURN or BURST))
if tokens_per_second > 0 then
  state.next_token_at = math.max(state.next_token_at + token_correction / tokens_per_second, now - BURST)
end
local granted = 0
while granted < room do
  if rate > 0 and state.next_request_at > now then break end
  if tokens_per_second > 0 and state.next_token_at > now then break end
  granted = granted + 1
  if rate > 0 then state.next_request_at = state.next_request_at + 1 / rate end
  if tokens_per_second > 0 then
    state.next_token_at = state.next_token_at + number(FIXED_ARGUMENTS + granted) / tokens_per_second
  end
end

if granted == waiting then waiting_since = 0 elseif granted > 0 then waiting_since = now end
redis.call('HSET', KEYS[2], me, string.format('%.6f %d %.6f', now, in_flight + granted, waiting_since))
local fields = {}
for name, value in pairs(state) do
  fields[#fields + 1] = name
  fields[#fields + 1] = string.format('%.6f', value)
end
redis.call('HSET', KEYS[1], unpack(fields))
for _, key in ipairs(KEYS) do redis.call('EXPIRE', key, 86400) end
return {granted, workers, string.format('%f', state.pace), string.format('%f', now - state.answered_at)}
