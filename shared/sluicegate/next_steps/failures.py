"""What mends a failed run or gate. The cause is read from its error, which is all that is stored of it."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from sluicegate.core.values import JsonObject
from sluicegate.next_steps.step import NextStep, redo, retry
from sluicegate.resources import Gate, Run

_ON_WORKER = "in the environment of whatever plays the episodes (this command, `serve` or `worker`)"
_RESTART = "A server or worker must be restarted to see it."
_LOWER_CONCURRENCY = 4


class _Failure:
    def __init__(self, work: Run | Gate) -> None:
        self.work, self.error = work, work.error or ""
        self.agents = dict(_agents_in(work.spec))
        self.culprits = {path: agent for path, agent in self.agents.items() if self._blames(agent)}

    def _blames(self, agent: JsonObject) -> bool:
        place = f"endpoint {agent['endpoint']}" if agent.get("endpoint") else agent.get("base_url")
        label = f"{agent['model']} at {place}" if place else agent["model"]
        return bool(re.search(rf"(^|: ){re.escape(label)}: ", self.error))

    def on_same_server(self) -> list[str]:
        """They would fail next, for the same cause. No other server may be sent this one's key."""
        places = {(each.get("base_url"), each.get("api_key_env")) for each in self.culprits.values()}
        return [
            path
            for path, agent in self.agents.items()
            if agent.get("base_url") and (agent["base_url"], agent.get("api_key_env")) in places
        ]

    def change(self, text: str, paths: list[str], setting: str) -> NextStep:
        """A retry can't change the request, so this starts a new run or gate."""
        if command := paths and redo(self.work, *(f"{path}.{setting}" for path in paths)):
            return NextStep(f"{text} in a new {'gate' if isinstance(self.work, Gate) else 'run'}:", command)
        return NextStep(f"{text} where the agent is defined, and start afresh.", redo(self.work))

    def retry(self, text: str, *flags: str) -> NextStep:
        return NextStep(text, retry(self.work, *flags))


def after_failure(work: Run | Gate) -> list[NextStep]:
    failure = _Failure(work)
    for pattern, mend in _CAUSES:
        if found := re.search(pattern, failure.error):
            return mend(failure, found)
    return _any_other(failure)


def _agents_in(value: Any, path: str = "") -> Iterator[tuple[str, JsonObject]]:
    """Sides, judges and simulated users, by their dotted paths in the request."""
    if isinstance(value, dict) and isinstance(value.get("model"), str) and path != "labels":
        yield path, value
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _agents_in(item, f"{path}.{key}" if path else str(key))


def _budget(failure: _Failure, found: re.Match[str]) -> list[NextStep]:
    usage, limit = failure.work.usage, found[1]
    spent = max(float(found[2]), (usage.cost_usd if limit == "max_cost_usd" else usage.total_tokens) or 0)
    doubled = f"{2 * spent:.3g}" if limit == "max_cost_usd" and spent < 100 else str(round(2 * spent))
    text = "What was played is kept, and counts against the new limit. To allow as much again:"
    return [failure.retry(text, f"--{limit.replace('_', '-')}", doubled)]


def _no_usage(failure: _Failure, _: re.Match[str]) -> list[NextStep]:
    lifted = redo(failure.work, "limits.max_total_tokens=null", "limits.max_cost_usd=null")
    return [NextStep("No budget can be kept on this model. Start afresh without one.", lifted)]


def _controls(failure: _Failure, _: re.Match[str]) -> list[NextStep]:
    scorers = enumerate(failure.work.spec.get("scorers", ()))
    paths = [f"scorers.{place}" for place, scorer in scorers if scorer["type"] == "pairwise"]
    stronger = "A retry would keep the judge's answers. Name a stronger judge, in place of MODEL,"
    return [
        failure.change(stronger, paths, "agent.model=MODEL"),
        failure.change("Only if any reply suits any case, turn the controls off", paths, "controls=0"),
    ]


def _app_changes(failure: _Failure, _: re.Match[str]) -> list[NextStep]:
    text = "Mend the app as the error says. A retry refuses an app that has changed, so start afresh."
    return [NextStep(text, redo(failure.work))]


def _app_refused(failure: _Failure, _: re.Match[str]) -> list[NextStep]:
    return [
        failure.retry(f"If the app's `headers` name a variable, put a valid key in it, {_ON_WORKER}. Then:"),
        NextStep("If they name none, the app was sent no key. Add one to its `headers`, and start afresh."),
    ]


def _key_missing(failure: _Failure, found: re.Match[str]) -> list[NextStep]:
    return [failure.retry(f"No key was sent. Put it in {found[1]}, {_ON_WORKER}. {_RESTART} Then:")]


def _key_refused(failure: _Failure, found: re.Match[str]) -> list[NextStep]:
    if "(no key was sent" in failure.error:
        if "the endpoint's" in failure.error:
            text = (
                "No key was sent. Set the endpoint's `api_key_env` in the config, restart its workers, then:"
            )
            return [failure.retry(text)]
        text = f"No key was sent, and a retry would send none. Put it in MODEL_API_KEY, {_ON_WORKER}."
        named = f"{text} {_RESTART} Then name that variable as `api_key_env`"
        return [failure.change(named, failure.on_same_server(), "api_key_env=MODEL_API_KEY")]
    variables = re.findall(r"\(the key in (\w+) was sent", failure.error)
    variables = variables or [
        each["api_key_env"] for each in failure.culprits.values() if each.get("api_key_env")
    ]
    key = f"The key in {variables[-1]}" if variables else "The provider's key"
    wanted = "a valid one" if found[1] == "401" else "one that may use this model"
    return [failure.retry(f"{key} was sent, and refused. Put {wanted} there, {_ON_WORKER}. {_RESTART} Then:")]


def _unknown_model(failure: _Failure, _: re.Match[str]) -> list[NextStep]:
    text = "If the model's name is wrong, give the right one, in place of MODEL,"
    return [
        failure.change(text, [*failure.culprits], "model=MODEL"),
        *_other_address(failure),
        failure.retry("If the server has only yet to load the model, then once it has:"),
    ]


def _unreachable(failure: _Failure, _: re.Match[str]) -> list[NextStep]:
    text = "Start the server, or let the worker reach it. What was played is kept. Then:"
    return [failure.retry(text), *_other_address(failure)]


def _other_address(failure: _Failure) -> list[NextStep]:
    text = "If the address is wrong (most end in /v1), give the right one, in place of URL,"
    return [failure.change(text, paths, "base_url=URL")] if (paths := failure.on_same_server()) else []


def _setting(failure: _Failure, found: re.Match[str]) -> list[NextStep]:
    text = "A retry would send the same request. Change that setting"
    return [failure.change(text, [*failure.culprits], f"{found[1]}={found[2]}")]


def _param(failure: _Failure, found: re.Match[str]) -> list[NextStep]:
    text = f"A retry would send the same request. Give {found[1]} another value, in place of VALUE,"
    return [failure.change(text, [*failure.culprits], f"{found[1]}=VALUE")]


def _no_credit(failure: _Failure, _: re.Match[str]) -> list[NextStep]:
    return [failure.retry("Raise the account's credit or quota. What was played is kept. Then:")]


def _throttled(failure: _Failure, _: re.Match[str]) -> list[NextStep]:
    fewer = max(1, (failure.work.spec["limits"]["concurrency"] or 2 * _LOWER_CONCURRENCY) // 2)
    text = "The server kept refusing calls as too many. To play what is left, fewer at once:"
    return [failure.retry(text, "--concurrency", str(fewer))]


def _any_other(failure: _Failure) -> list[NextStep]:
    work, steps = failure.work, []
    if isinstance(work, Run) and work.counts.errored > 1:
        steps.append(NextStep("To see what errored:", ("episodes", "list", work.id, "--status", "errored")))
    return [
        *steps,
        failure.retry("Once the cause has passed or is mended, play only what errored or never ran:"),
        NextStep("If the cause is in the request, start afresh with --set PATH=VALUE.", redo(work)),
    ]


_CAUSES: list[tuple[str, Callable[[_Failure, re.Match[str]], list[NextStep]]]] = [
    (r"the budget is spent \((max_total_tokens|max_cost_usd) is (\d+(?:\.\d+)?(?:e[-+]\d\d?)?)\)", _budget),
    (r"so the limit can't be enforced", _no_usage),
    (r"failed its controls: .*use a stronger judge", _controls),
    (r"the app never called the model|the app \S+ can't be imported|the app's .* has changed", _app_changes),
    (r"the app at \S+: HTTP 40[13]", _app_refused),
    (
        r"the variable (\w+(?: or \w+)*)(?: is not set|,? (?:which )?holds (?:no key|characters))",
        _key_missing,
    ),
    (r"credit or quota is spent", _no_credit),
    (r"set `(actions|json_schema): (json|false)`\)", _setting),
    (r"\(check (params\.\w+)\)", _param),
    (r": HTTP (401|403)", _key_refused),
    (r": HTTP 40[45]|: HTTP 4\d\d.*(?i:invalid model|model.{0,100}not (found|exist))", _unknown_model),
    (r": can't connect", _unreachable),
    (r": HTTP 429", _throttled),
]
