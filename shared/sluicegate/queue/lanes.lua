-- What arq lacks: fair shares, limits and leases. Each operation is atomic.
--
-- An episode is an arq job with the episode's id, and its score in arq's queue says where it stands:
--   DEFERRED    it waits in its lane                up to DUE   it has a place, so arq's next poll finds it
--   in between  it runs, and its lease ends then
--
--   lane_of     job -> lane                         ready:LANE  its deferred jobs, by priority
--   placed      jobs that are due or running        leased, caps, served: lane -> number
--   lanes       lanes that can be served, in turn   short       short gates that can be served
--   given       gate -> places it got while short   dirty       lanes that the coordinator should look at
--   heard       when a worker last called           truce       until when no lease expires
--   heirs       job -> the lane that wants the episode next, and its payload

local P, QUEUE, JOB, IN_PROGRESS, RETRY = unpack(KEYS)
local DUE, DEFERRED = 1e10, '253402300799000'
local NOBODY, HALF_DONE = '', -1

-- A verdict is of use only when it is whole, so few gates play at a time, the oldest first. One that has had
-- this many jobs gives up its place and shares like a run, so that it holds nobody up.
local SHORT_JOBS, SHORT_AT_ONCE = 256, 4

local time = redis.call('TIME')
local now = tonumber(time[1]) * 1000 + math.floor(tonumber(time[2]) / 1000)
local touched = {}

local function whole(amount) return string.format('%.0f', amount) end

local function number(hash, lane) return tonumber(redis.call('HGET', P .. hash, lane) or 0) end

local function append(list, ...)
  for _, item in ipairs({...}) do list[#list + 1] = item end
  return list
end

-- One command for many items, in pieces that Lua can unpack. Each call is dear on the in-process Redis.
local function for_all(items, ...)
  local replies = {}
  for from = 1, #items, 1000 do
    local reply = redis.call(unpack(append({...}, unpack(items, from, math.min(from + 999, #items)))))
    if type(reply) == 'table' then append(replies, unpack(reply)) end
  end
  return replies
end

-- Fair shares and limits

local function is_short(lane) return string.sub(lane, 1, 5) == 'gate_' and number('given', lane) < SHORT_JOBS end

-- The lane with the fewest places goes first, and among equals the one served longest ago.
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
    redis.call('ZADD', P .. 'lanes', whole(rank_of(lane)), lane)
  end
end

local function settle()
  for lane in pairs(touched) do
    place_in_line(lane)
    redis.call('SADD', P .. 'dirty', lane)
  end
  touched = {}
end

local function give_places(lane, ids)
  local added = #ids > 0 and redis.call('SADD', P .. 'placed', unpack(ids)) or 0
  if added == 0 then return end
  redis.call('ZREM', P .. 'ready:' .. lane, unpack(ids))
  redis.call('HINCRBY', P .. 'leased', lane, added)
  touched[lane] = true
end

local function free_place(lane, id)
  if redis.call('SREM', P .. 'placed', id) == 0 then
    redis.call('ZREM', P .. 'ready:' .. lane, id)
  elseif redis.call('HINCRBY', P .. 'leased', lane, -1) <= 0 then
    redis.call('HDEL', P .. 'leased', lane)
  end
  touched[lane] = true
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

-- Makes deferred jobs due, in the order in which arq is to start them. Returns how many.
local function let_in(wanted, at_most)
  local scores = {}
  while #scores / 2 < wanted do
    local lane, is_alone = next_lane(at_most)
    if not lane then break end
    local share, cap = is_alone and math.min(wanted - #scores / 2, 1000) or 1, number('caps', lane)
    if cap > 0 then share = math.min(share, cap - number('leased', lane)) end
    local ids = redis.call('ZRANGE', P .. 'ready:' .. lane, 0, math.min(share, at_most[lane] or share) - 1)
    local turn = redis.call('INCRBY', P .. 'turn', #ids) % 1e9
    for n, id in ipairs(ids) do append(scores, whole(1000 + turn - #ids + n), id) end
    give_places(lane, ids)
    if at_most[lane] then at_most[lane] = at_most[lane] - #ids end
    if is_short(lane) then redis.call('HINCRBY', P .. 'given', lane, #ids) end
    redis.call('HSET', P .. 'served', lane, turn)
    place_in_line(lane)
  end
  for_all(scores, 'ZADD', QUEUE)
  return #scores / 2
end

-- Counts the job against the worker's bound for its lane.
local function may_take(id, at_most)
  local lane = redis.call('HGET', P .. 'lane_of', id)
  if not lane or at_most[lane] == 0 then return false end
  if at_most[lane] then at_most[lane] = at_most[lane] - 1 end
  return true
end

-- Jobs come and go

-- As arq's `enqueue_job` does, but many at once and without an expiry.
local function enqueue(lane, jobs)
  local payloads, scores, priorities, lanes = {}, {}, {}, {}
  for _, job in ipairs(jobs) do
    append(payloads, JOB .. job.id, job.payload)
    append(scores, DEFERRED, job.id)
    append(priorities, job.priority or HALF_DONE, job.id)
    append(lanes, job.id, lane)
  end
  for_all(payloads, 'MSET')
  for_all(scores, 'ZADD', QUEUE)
  for_all(priorities, 'ZADD', P .. 'ready:' .. lane)
  for_all(lanes, 'HSET', P .. 'lane_of')
end

local function pass_on(ids)
  for_all(ids, 'HDEL', P .. 'lane_of')
  for n, heir in ipairs(for_all(ids, 'HMGET', P .. 'heirs')) do
    if heir then
      local lane, payload = string.match(heir, '^(%S+) (.*)$')
      redis.call('HDEL', P .. 'heirs', ids[n])
      if redis.call('HEXISTS', P .. 'caps', lane) == 1 then
        enqueue(lane, {{id = ids[n], payload = payload}})
        touched[lane] = true
      end
    end
  end
end

local function remove_deferred(lane, lowest_priority)
  local ids, keys = redis.call('ZRANGEBYSCORE', P .. 'ready:' .. lane, lowest_priority, '+inf'), {}
  for _, id in ipairs(ids) do append(keys, JOB .. id, RETRY .. id) end
  for_all(keys, 'DEL')
  for_all(ids, 'ZREM', QUEUE)
  for_all(ids, 'ZREM', P .. 'ready:' .. lane)
  pass_on(ids)
  place_in_line(lane)
end

-- Frees the places of those that arq has finished. Returns the others that run, or did.
local function free_finished(ids)
  local finished, unfinished = {}, {}
  for n, lane in ipairs(for_all(ids, 'HMGET', P .. 'lane_of')) do
    local score = redis.call('ZSCORE', QUEUE, ids[n])
    if lane and not score then
      free_place(lane, ids[n])
      append(finished, ids[n])
    elseif lane and tonumber(score) > DUE and tonumber(score) < tonumber(DEFERRED) then
      append(unfinished, ids[n])
    end
  end
  pass_on(finished)
  return unfinished
end

-- Leases

local function lease(id, owner, ms)
  redis.call('SET', IN_PROGRESS .. id, owner, 'PX', whole(math.max(ms, 1)))
  redis.call('ZADD', QUEUE, whole(now + ms), id)
end

-- Whatever Redis has forgotten of a running job is put back.
local function keep_running(job, owner, ms)
  local lane = redis.call('HGET', P .. 'lane_of', job.id)
  if lane then redis.call('SET', JOB .. job.id, job.payload, 'NX') else enqueue(job.lane, {job}) end
  give_places(lane or job.lane, {job.id})
  lease(job.id, owner, ms)
end

local function is_anothers(id, owner)
  local holder = redis.call('GET', IN_PROGRESS .. id)
  return holder and holder ~= NOBODY and holder ~= owner
end

local function back_to_lane(id)
  local lane = redis.call('HGET', P .. 'lane_of', id)
  if not lane then return end  -- It is a cron job.
  free_place(lane, id)
  redis.call('DEL', IN_PROGRESS .. id)
  redis.call('ZADD', QUEUE, DEFERRED, id)
  redis.call('ZADD', P .. 'ready:' .. lane, HALF_DONE, id)
end

-- By Redis's clock, which the hosts' needn't agree with. If no worker has called for a while, Redis itself
-- may have been away, and they get time to renew.
local function expire(ms)
  local heard = tonumber(redis.call('GETSET', P .. 'heard', whole(now)) or now)
  if now - heard > ms / 2 then redis.call('SET', P .. 'truce', whole(now + ms / 2)) end
  local expired = redis.call('ZRANGEBYSCORE', QUEUE, whole(DUE + 1), whole(now), 'LIMIT', 0, 1000)
  if #expired > 0 and now >= tonumber(redis.call('GET', P .. 'truce') or 0) then
    for _, id in ipairs(expired) do back_to_lane(id) end
  end
end

-- Operations. A list among the arguments is its length, and then its items.

local read = 1

local function argument()
  read = read + 1
  return ARGV[read]
end

local function list_of(item)
  local items = {}
  for n = 1, tonumber(argument()) do items[n] = item() end
  return items
end

local function offered_job() return {priority = argument(), id = argument(), payload = argument()} end

local function running_job() return {lane = argument(), id = argument(), payload = argument()} end

local function room()
  local wanted, at_most = tonumber(argument()), {}
  for _ = 1, tonumber(argument()) do
    local lane = argument()
    at_most[lane] = tonumber(argument())
  end
  return wanted, at_most
end

local operations = {}

function operations.offer()
  local lane, cap, jobs, ids, new = argument(), argument(), list_of(offered_job), {}, {}
  for n, job in ipairs(jobs) do ids[n] = job.id end
  for n, its_lane in ipairs(for_all(ids, 'HMGET', P .. 'lane_of')) do
    if not its_lane then
      append(new, jobs[n])
    elseif its_lane ~= lane then
      -- That lane may have a call in flight, which a new attempt would pay for again.
      redis.call('HSET', P .. 'heirs', ids[n], lane .. ' ' .. jobs[n].payload)
    end
  end
  redis.call('HSET', P .. 'caps', lane, cap)
  enqueue(lane, new)
  place_in_line(lane)
end

function operations.admit()
  local owner, ms, ended = argument(), tonumber(argument()), list_of(argument)
  local wanted, at_most = room()
  for _, id in ipairs(free_finished(ended)) do
    if not is_anothers(id, owner) then back_to_lane(id) end
  end
  expire(ms)
  settle()
  if wanted == 0 then return 0 end
  local due = 0
  for _, id in ipairs(redis.call('ZRANGEBYSCORE', QUEUE, 0, whole(DUE))) do
    if due < wanted and may_take(id, at_most) then due = due + 1 end
  end
  return due + let_in(wanted - due, at_most)
end

function operations.claim()
  local owner, ms, ids, is_due, claimed = argument(), tonumber(argument()), list_of(argument), {}, {}
  local wanted, at_most = room()
  for _, id in ipairs(redis.call('ZRANGEBYSCORE', QUEUE, 0, whole(DUE))) do is_due[id] = true end
  for _, id in ipairs(ids) do
    if #claimed < wanted and is_due[id] and may_take(id, at_most) then
      lease(id, owner, ms)
      append(claimed, id)
    end
  end
  return claimed
end

function operations.renew()
  local owner, ms, lost = argument(), tonumber(argument()), {}
  for _, job in ipairs(list_of(running_job)) do
    if is_anothers(job.id, owner) then append(lost, job.id) else keep_running(job, owner, ms) end
  end
  return lost
end

function operations.hold()
  local ms = tonumber(argument())
  for _, job in ipairs(list_of(running_job)) do
    if redis.call('HEXISTS', P .. 'lane_of', job.id) == 0 then keep_running(job, NOBODY, ms) end
  end
end

function operations.sweep()
  free_finished(redis.call('SMEMBERS', P .. 'placed'))
  redis.call('SADD', P .. 'dirty', argument())
  redis.call('DBSIZE')  -- The in-process Redis frees expired keys only when it counts them.
end

function operations.depth()
  local lane = argument()
  local cap = tonumber(redis.call('HGET', P .. 'caps', lane) or -1)
  return {redis.call('ZCARD', P .. 'ready:' .. lane), number('leased', lane), cap}
end

function operations.withdraw() remove_deferred(argument(), HALF_DONE + 1) end

function operations.drop()
  local lane = argument()
  for _, hash in ipairs({'caps', 'served', 'given'}) do redis.call('HDEL', P .. hash, lane) end
  remove_deferred(lane, '-inf')
end

function operations.in_line()
  local waiting = {}
  for _, lane in ipairs(redis.call('ZRANGE', P .. 'short', 0, -1)) do
    if redis.call('HEXISTS', P .. 'given', lane) == 0 then append(waiting, lane) end
  end
  return waiting
end

function operations.notify() redis.call('SADD', P .. 'dirty', argument()) end

function operations.lead()
  local owner, leader = argument(), redis.call('GET', P .. 'leader')
  if leader and leader ~= owner then return {} end
  redis.call('SET', P .. 'leader', owner, 'PX', argument())
  local reply = redis.call('SMEMBERS', P .. 'dirty')
  redis.call('DEL', P .. 'dirty')
  table.insert(reply, 1, leader and 0 or 1)
  return reply
end

function operations.resign()
  if redis.call('GET', P .. 'leader') == argument() then redis.call('DEL', P .. 'leader') end
end

local result = operations[ARGV[1]]()
settle()
return result
