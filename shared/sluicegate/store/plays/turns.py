"""An episode's log, and how it reads back as a trajectory.

The kinds of turn are `opening` (the first messages; a second one means that play started over), `reply`
(the agent's message, then one result message for each step), `steps` (those results, if the reply was stored
before them), `outcome` (play ended), `app_call` (a model's reply to an app, which comes before
the app's own `reply`), and the name of any other role, for a reply of that role.
"""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, get_args

import orjson
from sqlalchemy import select

from sluicegate.core.episode.environment import ANSWER, REPLY, Action
from sluicegate.core.episode.pricing import PricedBy
from sluicegate.core.episode.trajectory import Step
from sluicegate.core.values import JsonObject, Message
from sluicegate.store.database import Session, among
from sluicegate.store.plays.app_usage import APP_LATENCY, SWAPPED_CALLS, SWAPPED_TURNS
from sluicegate.store.served import LEFT_OUT, ONLY_MODEL, SERVED
from sluicegate.store.tables import TurnRow, table_of
from sluicegate.store.tallies import Tally

Role = Literal["judge", "user"]
"""Who is asked in an episode, apart from the agent."""
ROLES = get_args(Role)

TOKEN_DETAILS = {
    "cached_tokens": "calls_with_cached_tokens",
    "cache_write_tokens": "calls_with_cache_write_tokens",
    "reasoning_tokens": "calls_with_reasoning_tokens",
}
"""The parts of a call's tokens that its `details` have if they are known, and what counts such calls."""
SPEND_DETAILS = (*TOKEN_DETAILS, "priced_by", "service_tier")
STATED_COSTS = "calls_with_stated_cost"
"""In a tally: the agent's calls whose cost is the one that the provider stated."""


@dataclass(slots=True)
class Turn:
    kind: Literal["opening", "reply", "steps", "outcome", "app_call"] | Role
    messages: list[Message]
    steps: list[JsonObject] | None = None
    """Null in a reply that was paid for, but that the environment has yet to carry out."""
    details: JsonObject | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None
    latency_ms: float | None = None
    """Null when no call was paid for."""
    number: int = 0
    attempt: int = 0

    def detail(self, name: str) -> Any:
        return (self.details or {}).get(name)

    @property
    def spend(self) -> JsonObject:
        """What its call used and cost, with `None` for what is unknown."""
        in_columns = ("input_tokens", "output_tokens", "cost_usd", "latency_ms")
        return {n: getattr(self, n) for n in in_columns} | {n: self.detail(n) for n in SPEND_DETAILS}

    def count_in(self, usage: Tally) -> None:
        """Add what its call cost, if it was one."""
        if self.kind == "app_call":
            usage.add({SWAPPED_CALLS: 1})
        elif app := self.detail("app"):
            usage.add({APP_LATENCY: app["latency_ms"]} | ({SWAPPED_TURNS: 1} if app["swapped"] else {}))
        if self.latency_ms is None:
            return
        spent = {
            "calls": 1,
            "latency_ms": self.latency_ms,
            "input_tokens": self.input_tokens or 0,
            "output_tokens": self.output_tokens or 0,
        }
        if self.input_tokens is None or self.output_tokens is None:
            spent["calls_without_tokens"] = 1
        spent |= {"calls_without_cost": 1} if self.cost_usd is None else {"cost_usd": self.cost_usd}
        details = self.details or {}
        for name, calls_with_it in TOKEN_DETAILS.items():
            if name in details:
                spent[name], spent[calls_with_it] = details[name], 1
        usage.add(spent)
        if self.kind in ROLES:
            usage.add({f"{self.kind}:{name}": amount for name, amount in spent.items()})
            return
        if details.get("priced_by") == PricedBy.PROVIDER:
            usage[STATED_COSTS] += 1
        if "served_model" in details:
            usage[SERVED + details["served_model"]] += 1
        if "only_model" in details:
            usage[ONLY_MODEL + details["only_model"]] += 1
        for setting in details.get("left_out", ()):
            usage[LEFT_OUT + setting] += 1

    def full_steps(self) -> Iterator[Step]:
        """Its steps, each with its observation, which the result message holds where there is one."""
        results = iter(self.messages[1:])
        for step in (*(self.detail("own_steps") or ()), *(self.steps or ())):
            if "observation" in step:
                seen = step["observation"]
            else:
                content = next(results)["content"]
                seen = content if step.get("as_text") else orjson.loads(content)
            arguments = {"text": self.messages[0]["content"]} if step.get("in_message") else step["arguments"]
            action = Action(step["name"], arguments)
            yield Step(action, seen, step["reward"], step["done"], step.get("error"))


def stored_step(step: Step) -> JsonObject:
    """Without its observation."""
    stored = {
        "name": step.action.name,
        "arguments": step.action.arguments,
        "reward": step.reward,
        "done": step.done,
    }
    return stored if step.error is None else stored | {"error": step.error}


def without_copy(step: JsonObject, reply: Message) -> JsonObject:
    """A step that only repeats its reply's text keeps a digest of it, which is enough to compare steps."""
    text = reply.get("content")
    if (
        step["name"] not in (ANSWER, REPLY)
        or not isinstance(text, str)
        or step["arguments"] != {"text": text}
    ):
        return step
    digest = hashlib.blake2b(text.encode(), digest_size=8).hexdigest()
    return step | {"arguments": {"digest": digest}, "in_message": True}


@dataclass(slots=True)
class Play:
    """The turns from one opening to the next."""

    opening: Turn
    replies: list[Turn] = field(default_factory=list)
    outcome: Turn | None = None
    app_calls: list[Turn] = field(default_factory=list)
    _others: list[Turn] = field(default_factory=list)

    def turns_of(self, role: Role) -> list[Turn]:
        return [turn for turn in self._others if turn.kind == role]

    @property
    def messages(self) -> list[Message]:
        return [message for turn in (self.opening, *self.replies) for message in turn.messages]

    @property
    def first_observation(self) -> Any:
        if not self.opening.messages:
            return None
        content = self.opening.messages[-1].get("content")
        is_json = self.opening.detail("has_actions") and not self.opening.detail("as_text")
        return orjson.loads(content or "null") if is_json else content

    @property
    def steps(self) -> list[Step]:
        return [step for turn in self.replies for step in turn.full_steps()]

    @property
    def app_replies(self) -> list[Any]:
        """Whole. One that is no more than its answer is stored as the message alone."""
        said = [(app["reply"], turn) for turn in self.replies if (app := turn.detail("app"))]
        return [turn.messages[0]["content"] if whole is None else whole for whole, turn in said]

    @property
    def app_prompts(self) -> list[Message]:
        """What the app showed its model. Each call holds only the messages that were new."""
        return [message for call in self.counted_calls for message in call.detail("sent") or ()]

    @property
    def counted_calls(self) -> list[Turn]:
        """The app's calls without those that an interruption made it abandon, or make a second time."""
        turns = (turn.detail("app") or {} for turn in self.replies)
        abandoned = {place for turn in turns for place in turn.get("abandoned_calls") or ()}
        return [call for place, call in enumerate(self.app_calls) if place not in abandoned]

    def add(self, turn: Turn) -> None:
        if turn.kind == "outcome":
            self.outcome = turn
            if (reward := turn.detail("last_reward")) is not None:  # The answer was matched again.
                last = self.replies[-1]
                *earlier, answer = last.steps or []
                self.replies[-1] = replace(last, steps=[*earlier, answer | {"reward": reward}])
        elif turn.kind == "app_call":
            self.app_calls.append(turn)
        elif turn.kind in ROLES:
            self._others.append(turn)
        elif turn.kind == "steps":
            reply = self.replies[-1]
            self.replies[-1] = replace(reply, messages=reply.messages + turn.messages, steps=turn.steps)
        else:
            self.replies.append(turn)


def plays_of(turns: Sequence[Turn]) -> list[Play]:
    """The last one is the episode's trajectory; any before it were given up."""
    plays: list[Play] = []
    for turn in turns:
        if turn.kind == "opening":
            plays.append(Play(turn))
        else:
            plays[-1].add(turn)
    return plays


def usage_of(turns: Sequence[Turn]) -> Tally:
    usage = Tally()
    for turn in turns:
        turn.count_in(usage)
    return usage


async def read_turns(
    session: Session, episode_ids: Collection[str], *, with_messages: bool = True
) -> dict[str, list[Turn]]:
    """Without messages, a step that is a reply in words has a digest of them as its arguments."""
    columns = table_of(TurnRow).c
    wanted = [column for column in columns if with_messages or column.name != "messages"]
    query = select(*wanted).where(among(session, columns.episode_id, episode_ids))
    rows = await (await session.connection()).execute(query.order_by(columns.episode_id, columns.number))
    turns: dict[str, list[Turn]] = defaultdict(list)
    for row in rows.mappings():
        fields: JsonObject = {"messages": [], **row}
        turns[fields.pop("episode_id")].append(Turn(**fields))
    return turns
