"""Lets a person play an episode, under the same rules as an OpenEnv client."""

import json
import shlex
import sys
from contextlib import closing, suppress

from sluicegate.core.case import with_ids
from sluicegate.core.episode.environment import ANSWER, REPLY, Environment
from sluicegate.core.errors import InvalidInput, SluicegateError, unknown_name
from sluicegate.core.text import wording
from sluicegate.core.values import JsonObject, Spec, clean_json
from sluicegate.telemetry.logs import configure_logs
from sluicegate_api.env_server.episodes import ProtocolError, ServedEnvironment, ServedEpisodes
from sluicegate_cli.output.terminal import err, out
from sluicegate_cli.parsing.options import json_or_text
from sluicegate_cli.views.environments import show_action
from sluicegate_cli.views.episodes import show_observation


def play_episode(
    environment: type[Environment], options: Spec, defaults: JsonObject, reset: JsonObject
) -> None:
    configure_logs("CRITICAL")  # A crash is told in one line.
    own_cases = {case.id: case for case in with_ids(environment.cases(options))}
    with closing(ServedEpisodes(ServedEnvironment(environment, options, defaults, own_cases))) as episodes:
        try:
            _play(episodes, environment, reset)
        except ProtocolError as error:
            raise (InvalidInput if error.code == "VALIDATION_ERROR" else SluicegateError)(
                str(error)
            ) from None


def _play(episodes: ServedEpisodes, environment: type[Environment], reset: JsonObject) -> None:
    seen, total = episodes.answer("reset", reset)["observation"], 0.0
    if environment.instructions:
        out.heading("Instructions")
        out.block(environment.instructions)
    out.heading("First observation")
    show_observation(seen)
    out.heading("Type an action, or Ctrl-D to stop" if environment.actions else "Type your answer")
    if environment.actions and environment.takes_replies:
        out.line("A line that starts with no action's name is a reply in words.")
    for spec in environment.actions:
        show_action(spec.name, spec.description, spec.parameters)
    while (action := _ask(environment)) is not None:
        reply = episodes.answer("step", clean_json(action))
        total += reply["reward"]
        out.line((f"reward {reply['reward']:+g}", "bold"))
        show_observation(reply["observation"], seen)
        seen = reply["observation"]
        if reply["done"]:
            score = seen["score"]
            break
    else:
        score = episodes.answer("stop", {})["score"]
    out.heading(f"Task score {wording.score(score)}, total reward {wording.score(total)}.")


def _ask(environment: type[Environment]) -> JsonObject | None:
    if sys.stdin.isatty():
        with suppress(ImportError):
            import readline  # noqa: F401  Importing it gives `input` editing and history.
    while True:
        out.line()
        try:
            if line := input("> " if sys.stdin.isatty() else "").strip():
                return _parse(line, environment)
        except EOFError:
            return None
        except ValueError as error:  # A slip of the hand costs no step.
            err.error(str(error))


def _parse(line: str, environment: type[Environment]) -> JsonObject:
    """`NAME VALUE… ARGUMENT=VALUE…`, or the action as JSON."""
    actions = environment.actions
    if environment.takes_replies and not (line[0] == "{" or line.split()[0] in (a.name for a in actions)):
        return {"action_type": REPLY, "text": line}
    if not actions and not environment.takes_replies:
        return {"action_type": ANSWER, "text": line}
    if line.startswith("{"):
        return dict(json.loads(line))
    name, *typed = shlex.split(line)
    spec = next((spec for spec in actions if spec.name == name), None)
    if spec is None:
        raise ValueError(unknown_name("action", name, (spec.name for spec in actions)))
    schemas = spec.parameters.get("properties", {})
    texts: dict[str, str] = {}
    for word in typed:
        argument, equals, value = word.partition("=")
        if not (equals and argument in schemas):
            argument, value = next((free for free in schemas if free not in texts), ""), word
        if not argument:
            raise ValueError(f"too many values for {name}; put quotes around one that has spaces")
        texts[argument] = value
    values = {
        key: text if schemas[key].get("type") == "string" else json_or_text(text)
        for key, text in texts.items()
    }
    return {"action_type": name, **values}
