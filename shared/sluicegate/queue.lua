-- The queue's operations, each atomic. A job is the JSON text [lane, run, episode].
--   ready:LANE  sorted set of jobs by priority      leases  sorted set of jobs by expiry
--   lanes       lanes that can be served, in turn   owners  job -> worker
--   leased, caps, served: lane -> number            dirty   lanes that the coordinator should look at
--   heard       when a worker last called           truce   until when no lease expires
--   short       short gates that can be served      given   gate -> jobs handed out while it was short
--   playing     episode -> its leased job           heirs   episode -> a job that waits for that one

-- A verdict is of use only when it is whole, so few gates play at a time, the oldest first. One that has had
-- this many jobs gives up its place and shares like a run, so that it holds nobody up.
local SHORT_JOBS, SHORT_AT_ONCE = 256, 4

local P = KEYS[1]
local time = redis.call('TIME')
local now = tonumber(time[1]) + tonumber(time[2]) / 1e6
local touched = {}

local function lane_of(job) return string.match(job, '^%["([^"]+)"') end

local function episode_of(job) return string.match(job, '^%["[^"]+","[^"]+","([^"]+)"') end

local function number(hash, lane) return tonumber(redis.call('HGET', P .. hash, lane) or 0) end

local function is_short(lane) return string.sub(lane, 1, 5) == 'gate_' and number('given', lane) < SHORT_JOBS end

-- The lane with the fewest leases goes first, and among equals the one served longest ago.
local function rank_of(lane) return number('leased', lane) * 1e10 + number('served', lane) end

local function place_in_line(lane)
  local cap = number('caps', lane)
  if redis.call('EXISTS', P .. 'ready:' .. lane) == 0 or (cap > 0 and number('leased', lane) >= cap) then
    redis.call('ZREM', P .. 'lanes', lane)
    redis.call('ZREM', P .. 'short', lane)
  elseif is_short(lane) then
    redis.call('ZREM', P .. 'lanes', lane)
    redis.call('ZADD', P .. 'short', 0, lane)  -- Equal scores sort by id, and ids by age.
  else
    redis.call('ZREM', P .. 'short', lane)
    redis.call('ZADD', P .. 'lanes', string.format('%.0f', rank_of(lane)), lane)
  end
end

local function lease(job, owner, seconds)
  redis.call('ZADD', P .. 'leases', string.format('%.3f', now + seconds), job)
  if redis.call('HSET', P .. 'owners', job, owner) == 1 then
    local lane = lane_of(job)
    redis.call('ZREM', P .. 'ready:' .. lane, job)
    redis.call('HINCRBY', P .. 'leased', lane, 1)
    redis.call('HSET', P .. 'playing', episode_of(job), job)
    touched[lane] = true
  end
end

local function pass_on(episode)
  redis.call('HDEL', P .. 'playing', episode)
  local heir = redis.call('HGET', P .. 'heirs', episode)
  if not heir then return end
  redis.call('HDEL', P .. 'heirs', episode)
  local lane = lane_of(heir)
  if redis.call('HEXISTS', P .. 'caps', lane) == 1 then
    redis.call('ZADD', P .. 'ready:' .. lane, -1, heir)
    touched[lane] = true
  end
end

local function release(job, again)
  local lane = lane_of(job)
  pass_on(episode_of(job))
  redis.call('ZREM', P .. 'leases', job)
  redis.call('HDEL', P .. 'owners', job)
  if redis.call('HINCRBY', P .. 'leased', lane, -1) <= 0 then redis.call('HDEL', P .. 'leased', lane) end
  if again then redis.call('ZADD', P .. 'ready:' .. lane, -1, job) end
  touched[lane] = true
end

local function settle()
  for lane in pairs(touched) do
    place_in_line(lane)
    redis.call('SADD', P .. 'dirty', lane)
  end
end

-- If no worker has called for a while, Redis itself may have been away. They get time to renew.
local function expire(seconds)
  local clock = string.format('%.3f', now)
  local heard = tonumber(redis.call('GETSET', P .. 'heard', clock) or now)
  if now - heard > seconds / 2 then
    redis.call('SET', P .. 'truce', string.format('%.3f', now + seconds / 2))
  end
  local expired = redis.call('ZRANGEBYSCORE', P .. 'leases', 0, clock, 'LIMIT', 0, 1000)
  if #expired > 0 and now >= tonumber(redis.call('GET', P .. 'truce') or 0) then
    for _, job in ipairs(expired) do release(job, true) end
  end
end

local function add_first(line, count, at_most, found)
  local from = 0
  while count > 0 do
    local lanes = redis.call('ZRANGE', P .. line, from, from + count - 1)
    if #lanes == 0 then return end
    from = from + #lanes
    for _, lane in ipairs(lanes) do
      if at_most[lane] ~= 0 then found[#found + 1], count = lane, count - 1 end
    end
  end
end

-- Also whether it is the only one.
local function next_lane(at_most)
  local found, best, lowest = {}, nil, math.huge
  add_first('lanes', 2, at_most, found)
  add_first('short', SHORT_AT_ONCE, at_most, found)
  for _, lane in ipairs(found) do
    local rank = rank_of(lane)
    if rank < lowest then best, lowest = lane, rank end
  end
  return best, #found == 1
end

local function claim(owner, seconds, wanted, at_most)
  local claimed = {}
  while #claimed < wanted do
    local lane, is_alone = next_lane(at_most)
    if not lane then break end
    local share, cap, before = is_alone and wanted - #claimed or 1, number('caps', lane), #claimed
    if cap > 0 then share = math.min(share, cap - number('leased', lane)) end
    share = math.min(share, at_most[lane] or share)
    for _, job in ipairs(share > 0 and redis.call('ZRANGE', P .. 'ready:' .. lane, 0, share - 1) or {}) do
      redis.call('ZREM', P .. 'ready:' .. lane, job)
      local other = redis.call('HGET', P .. 'playing', episode_of(job))
      if other and other ~= job then
        -- The lane that had the episode has a call in flight. A new attempt would pay for it again.
        redis.call('HSET', P .. 'heirs', episode_of(job), job)
      else
        lease(job, owner, seconds)
        claimed[#claimed + 1] = job
      end
    end
    if at_most[lane] then at_most[lane] = at_most[lane] - (#claimed - before) end
    if is_short(lane) then redis.call('HINCRBY', P .. 'given', lane, #claimed - before) end
    redis.call('HSET', P .. 'served', lane, redis.call('INCR', P .. 'turn') % 1e9)
    place_in_line(lane)
  end
  return claimed
end

local operations = {}

function operations.offer()
  local lane = ARGV[2]
  redis.call('HSET', P .. 'caps', lane, ARGV[3])
  for i = 4, #ARGV, 2 do
    if redis.call('HEXISTS', P .. 'owners', ARGV[i + 1]) == 0 then
      redis.call('ZADD', P .. 'ready:' .. lane, 'NX', ARGV[i], ARGV[i + 1])
    end
  end
  place_in_line(lane)
end

function operations.exchange()
  local owner, seconds, wanted = ARGV[2], tonumber(ARGV[3]), tonumber(ARGV[4])
  local last_done = 6 + tonumber(ARGV[5])
  local last_job = last_done + tonumber(ARGV[6])
  for i = 7, last_job do
    local holder = redis.call('HGET', P .. 'owners', ARGV[i])
    if holder == owner or holder == '' then release(ARGV[i], i > last_done) end
  end
  expire(seconds)
  settle()
  touched = {}
  local at_most = {}
  for i = last_job + 1, #ARGV, 2 do at_most[ARGV[i]] = tonumber(ARGV[i + 1]) end
  return claim(owner, seconds, wanted, at_most)
end

function operations.renew()
  local lost = {}
  for i = 4, #ARGV do
    local holder = redis.call('HGET', P .. 'owners', ARGV[i])
    if holder and holder ~= '' and holder ~= ARGV[2] then
      lost[#lost + 1] = ARGV[i]
    else
      lease(ARGV[i], ARGV[2], tonumber(ARGV[3]))
    end
  end
  return lost
end

function operations.hold()
  for i = 3, #ARGV do
    local job = ARGV[i]
    local waits = redis.call('ZSCORE', P .. 'ready:' .. lane_of(job), job)
    if not waits and redis.call('HEXISTS', P .. 'owners', job) == 0 then lease(job, '', tonumber(ARGV[2])) end
  end
end

function operations.depth()
  local cap = tonumber(redis.call('HGET', P .. 'caps', ARGV[2]) or -1)
  return {redis.call('ZCARD', P .. 'ready:' .. ARGV[2]), number('leased', ARGV[2]), cap}
end

function operations.drop()
  redis.call('DEL', P .. 'ready:' .. ARGV[2])
  redis.call('ZREM', P .. 'lanes', ARGV[2])
  redis.call('ZREM', P .. 'short', ARGV[2])
  for _, hash in ipairs({'caps', 'served', 'given'}) do redis.call('HDEL', P .. hash, ARGV[2]) end
end

function operations.in_line()
  local waiting = {}
  for _, lane in ipairs(redis.call('ZRANGE', P .. 'short', 0, -1)) do
    if redis.call('HEXISTS', P .. 'given', lane) == 0 then waiting[#waiting + 1] = lane end
  end
  return waiting
end

function operations.notify() redis.call('SADD', P .. 'dirty', ARGV[2]) end

function operations.lead()
  local leader = redis.call('GET', P .. 'leader')
  if leader and leader ~= ARGV[2] then return {} end
  redis.call('SET', P .. 'leader', ARGV[2], 'PX', string.format('%.0f', tonumber(ARGV[3]) * 1000))
  local reply = redis.call('SMEMBERS', P .. 'dirty')
  redis.call('DEL', P .. 'dirty')
  table.insert(reply, 1, leader and 0 or 1)
  return reply
end

function operations.resign()
  if redis.call('GET', P .. 'leader') == ARGV[2] then redis.call('DEL', P .. 'leader') end
end

function operations.report_full_disk() redis.call('SET', P .. 'full_disk', ARGV[2], 'EX', ARGV[3]) end

function operations.full_disk() return redis.call('GET', P .. 'full_disk') end

local result = operations[ARGV[1]]()
settle()
return result
