"""The JSON Schemas that `/schema` publishes."""

from collections.abc import Sequence
from dataclasses import replace

from sluicegate.core.episode.environment import ANSWER, REPLY, ActionSpec, Environment
from sluicegate.core.values import JsonObject
from sluicegate.envs.openenv import CAN_STOP

ANSWER_ACTION = ActionSpec(
    ANSWER,
    "Give your answer.",
    {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]},
)
"""The action of an environment that declares none."""


def served_actions(environment: Environment | type[Environment]) -> Sequence[ActionSpec]:
    if environment.takes_replies:
        return [*environment.actions, replace(ANSWER_ACTION, name=REPLY, description="Reply in words.")]
    return environment.actions or [ANSWER_ACTION]


def schemas(environment: type[Environment]) -> JsonObject:
    observation = {
        "score": {"description": "In the final observation, the episode's score from 0 to 1."},
        "last_action_error": {"type": ["string", "null"], "description": "Why the last action was refused."},
    }
    state = {"episode_id": {"type": ["string", "null"]}, "step_count": {"type": "integer"}}
    return {
        "action": _action_schema(served_actions(environment), environment.instructions),
        "observation": {"type": "object", "properties": observation},
        "state": {"type": "object", "properties": state, CAN_STOP: True},
    }


def _action_schema(actions: Sequence[ActionSpec], instructions: str) -> JsonObject:
    """One flat object, as OpenEnv's own actions are. The description says which fields each action takes."""
    lines = [instructions] if instructions else []
    choices: dict[str, list[JsonObject]] = {}
    shared: JsonObject = {}
    for action in actions:
        arguments = action.parameters.get("properties", {})
        lines.append(f"{action.name}({', '.join(arguments)}): {action.description}".removesuffix(": "))
        for name, schema in arguments.items():
            if schema not in choices.setdefault(name, []):
                choices[name].append(schema)
        for keyword in ("$defs", "definitions"):
            if keyword in action.parameters:
                shared.setdefault(keyword, {}).update(action.parameters[keyword])
    properties = {name: found[0] if len(found) == 1 else {"anyOf": found} for name, found in choices.items()}
    always = [name for name in choices if all(name in a.parameters.get("required", ()) for a in actions)]
    return {
        "type": "object",
        "description": "\n".join(lines),
        "properties": {"action_type": {"type": "string", "enum": [a.name for a in actions]}, **properties},
        "required": ["action_type", *always],
        **shared,
    }
