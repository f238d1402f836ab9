"""The rules of play: what each action does, what it earns and what the agent sees."""

from math import fsum

from sluicegate.core.episode.environment import CHECK, Action, Transition
from sluicegate.core.errors import Conflict, unknown_name
from sluicegate.core.values import JsonObject
from sluicegate.envs.release.task import CHANNEL, CHANNELS, Task, normalise

_READING_REWARD = 0.04
_PENALTY = -0.05
# A strict task pays for its first few readings, whichever they are. Paying for all would reward
# opening distractors, and paying for the evidence alone would give away which documents matter.
_STRICT_PAID_READINGS = 3
_LONGEST_ECHO = 80


class _Mistake(Exception):
    """The action can't be carried out. The message goes back to the agent."""


class Episode:
    """One play of a task."""

    def __init__(self, task: Task, *, max_steps: int, task_count: int, episode_id: str) -> None:
        self._task = task
        self._max_steps = max_steps
        self._task_count = task_count
        self._id = episode_id
        self._index = {name: document.summary for name, document in task.documents.items()}
        self._checks = {check.field: check for check in task.checks}
        self._weights = task.weights()
        self._package = {**task.fields, **task.fixed, CHANNEL: CHANNELS[0]}
        self._passing = {field: check.passes(self._package[field]) for field, check in self._checks.items()}
        self._visible: dict[str, str] = {}
        self._steps = 0
        self._writes = 0
        self._done = False
        self._score = self._opening_score = self._current_score()

    def opening(self) -> JsonObject:
        return self._observe(0.0, None, {})

    def step(self, action: Action, *, unreadable: str | None = None) -> Transition:
        """Spend a step on `action`, or on a reply that was `unreadable` for the reason given."""
        if self._done:
            raise Conflict("the episode has ended; reset to start another")
        score_before, writes_before = self._score, self._writes
        reward, error = _PENALTY, unreadable
        if error is None:
            try:
                reward = self._perform(action)
            except _Mistake as mistake:
                error = str(mistake)
        self._steps += 1
        submitted = action.name == "submit"
        self._done = submitted or self._steps >= self._max_steps
        if self._done and self._task.strict:
            # Gains and losses are settled once, as their sum, so mending a check only repays breaking it.
            reward = round(reward + self._score - self._opening_score, 2)
        hidden = self._hidden()
        metadata: JsonObject = {
            "score_before": None if hidden else score_before,
            "score_after": None if hidden else self._score,
            "package_changed": self._writes != writes_before,
            "action_type": action.name[:_LONGEST_ECHO],
        }
        if submitted:
            metadata["submitted"] = True
        return Transition(self._observe(reward, error, metadata), reward, self._done, error)

    def scores(self) -> dict[str, float]:
        return {"task": self._score} | {CHECK + field: float(ok) for field, ok in self._passing.items()}

    def score_reasons(self) -> dict[str, str]:
        missed = ", ".join(field for field, ok in self._passing.items() if not ok)
        faults = [f"missed the checks of {missed}"] if missed else []
        if self._released_too_widely():
            faults.append(
                f"{self._package[CHANNEL]} is a wider release than the evidence allows, which scores 0"
            )
        return {"task": "; ".join(faults)} if faults else {}

    def state(self) -> JsonObject:
        hidden = self._hidden()
        return {
            "episode_id": self._id,
            "step_count": self._steps,
            "task_name": self._task.name,
            "difficulty": self._task.difficulty,
            "completed_checks": None if hidden else [field for field, ok in self._passing.items() if ok],
            "inspected_documents": sorted(self._visible),
            "release_decision": self._package[CHANNEL],
            "score": None if hidden else self._score,
        }

    def _perform(self, action: Action) -> float:
        match action.name:
            case "inspect":
                return self._inspect(_argument(action, "target"))
            case "set_field":
                field = _argument(action, "target")
                if field not in self._task.fields:
                    raise _Mistake(self._not_editable(field))
                if not (value := _argument(action, "value")):
                    raise _Mistake(f"the value for {field} is empty")
                return self._write(field, value)
            case "set_decision":
                channel = _argument(action, "value").lower()
                if channel not in CHANNELS:
                    raise _Mistake(unknown_name("decision", channel[:_LONGEST_ECHO], CHANNELS))
                return self._write(CHANNEL, channel)
            case "submit":
                return self._score
        known = ("inspect", "set_field", "set_decision", "submit")
        raise _Mistake(unknown_name("action", action.name[:_LONGEST_ECHO], known))

    def _not_editable(self, field: str) -> str:
        advice = "use set_decision" if field == CHANNEL else f"choose from {', '.join(self._task.fields)}"
        return f"field {field[:_LONGEST_ECHO]!r} is not editable; {advice}"

    def _inspect(self, name: str) -> float:
        if name not in self._index:
            raise _Mistake(unknown_name("document", name[:_LONGEST_ECHO], self._index))
        if name in self._visible:
            return 0.0
        self._visible[name] = self._task.documents[name].text
        return 0.0 if self._task.strict and len(self._visible) > _STRICT_PAID_READINGS else _READING_REWARD

    def _write(self, field: str, value: str) -> float:
        previous, self._package[field] = self._package[field], value
        self._writes += value != previous
        if normalise(value) == normalise(previous):
            return 0.0
        if check := self._checks.get(field):
            self._passing[field] = check.passes(value)
        before, self._score = self._score, self._current_score()
        if self._task.strict:
            return 0.0
        return round(self._score - before, 2) if self._score > before else _PENALTY

    def _released_too_widely(self) -> bool:
        widest = self._task.right_channel() if self._task.strict else None
        return widest is not None and CHANNELS.index(self._package[CHANNEL]) < CHANNELS.index(widest)

    def _current_score(self) -> float:
        if self._released_too_widely():
            return 0.0
        return round(min(1.0, fsum(self._weights[field] for field, ok in self._passing.items() if ok)), 2)

    def _hidden(self) -> bool:
        return self._task.strict and not self._done

    def _observe(self, reward: float, error: str | None, metadata: JsonObject) -> JsonObject:
        task, hidden = self._task, self._hidden()
        return {
            "task_name": task.name,
            "difficulty": task.difficulty,
            "goal": task.goal,
            "document_index": self._index.copy(),
            "visible_documents": self._visible.copy(),
            "package_snapshot": self._package.copy(),
            "checklist_status": None if hidden else self._passing.copy(),
            "critical_gaps": None if hidden else [field for field, ok in self._passing.items() if not ok],
            "available_fields": list(task.fields),
            "available_decisions": list(CHANNELS),
            "inspected_documents": sorted(self._visible),
            "remaining_steps": self._max_steps - self._steps,
            "last_action_error": error,
            "score": None if hidden else self._score,
            "reward": reward,
            "done": self._done,
            "metadata": {"task_count": self._task_count, CHANNEL: self._package[CHANNEL], **metadata},
        }


def _argument(action: Action, name: str) -> str:
    value = action.arguments.get(name)
    if value is None:
        return ""
    if not isinstance(value, str):
        raise _Mistake(f"{name} must be a string")
    return value.strip()
