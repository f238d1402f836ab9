"""arq makes a round trip to start each job and one to finish it. Jobs that do so together share one."""

import asyncio
from itertools import chain
from typing import Any

from arq.connections import ArqRedis
from redis.asyncio.client import Pipeline

_RUN_COMMANDS = """
local replies, at = {}, 1
while at <= #ARGV do
  local last = at + tonumber(ARGV[at])
  replies[#replies + 1] = redis.call(unpack(ARGV, at + 1, last))
  at = last + 1
end
return replies
"""

_Command = tuple[Any, ...]


class GroupingRedis(ArqRedis):
    """Runs the pipelines of one turn of the event loop as one script. Their replies are Redis's raw ones."""

    def __init__(self, redis: ArqRedis) -> None:
        super().__init__(redis.connection_pool, redis.job_serializer, redis.job_deserializer)
        self._script = self.register_script(_RUN_COMMANDS)
        self._commands: list[_Command] = []
        self._replies: asyncio.Task[list[Any]]

    def pipeline(self, transaction: bool = True, shard_hint: str | None = None) -> Pipeline:
        return _GroupedPipeline(self, transaction, shard_hint)

    async def run_with_others(self, commands: list[_Command]) -> list[Any]:
        first = len(self._commands)
        if not first:
            self._replies = asyncio.create_task(self._send())
            # Its error has no reader if all who wait for it are cancelled.
            self._replies.add_done_callback(lambda task: task.cancelled() or task.exception())
        self._commands += commands
        return (await asyncio.shield(self._replies))[first : first + len(commands)]

    async def _send(self) -> list[Any]:
        commands, self._commands = self._commands, []
        replies: list[Any] = await self._script(args=chain.from_iterable((len(c), *c) for c in commands))
        return replies


class _GroupedPipeline(Pipeline):
    def __init__(self, redis: GroupingRedis, transaction: bool, shard_hint: str | None) -> None:
        super().__init__(redis.connection_pool, redis.response_callbacks, transaction, shard_hint)
        self._redis = redis

    async def execute(self, raise_on_error: bool = True) -> list[Any]:
        if self.watching or not self.command_stack:
            return await super().execute(raise_on_error)
        stack, self.command_stack = self.command_stack, []
        return await self._redis.run_with_others([arguments for arguments, _ in stack])
