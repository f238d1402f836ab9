"""What mends a failed run or gate, by its cause."""

import json
import re
from collections.abc import Callable
from urllib.parse import urlsplit

from sluicegate.agents.places import agents_in, blamed_agents
from sluicegate.core.causes import Cause, CauseCode
from sluicegate.resources import Gate, Run
from sluicegate.specs.agent import Agent
from sluicegate.wording.command_line import flag_name
from sluicegate.wording.next_steps.step import NextStep, command, redo, retry

_ON_WORKER = "in the environment of whatever plays the episodes (this command, `serve` or `worker`)"
_RESTART = "A server or worker must be restarted to see it."
_LOWER_CONCURRENCY = 4
_AGENT_FLAGS = {"model", "base_url", "api_key_env", "endpoint", "via", "actions", "system_prompt", "param"}


class _Failed:
    """A failed run or gate, with the agents that its cause blames."""

    def __init__(self, work: Run | Gate) -> None:
        self.work, self.cause = work, work.cause or Cause()
        self.facts = self.cause.facts
        self.agents = dict(agents_in(work.spec))
        self.culprits = blamed_agents(self.cause, work.spec)
        self.deployment: str | None = self.facts.get("deployment")
        """The one whose agent is at fault."""
        self._deployed = work.baseline_agent if self.deployment and isinstance(work, Gate) else None

    def on_same_server(self) -> list[str]:
        """They would fail next, for the same cause. No other server may be sent this one's key."""
        blamed = [*self.culprits.values(), *filter(None, [self._deployed])]
        places = {(each.get("base_url"), each.get("api_key_env")) for each in blamed}
        return [
            path
            for path, agent in self.agents.items()
            if agent.get("base_url") and (agent["base_url"], agent.get("api_key_env")) in places
        ]

    def new_key_variable(self) -> str:
        """Named after the server, so that no other is sent its key, in this request or a later one."""
        # Short pieces, since a long run of letters and digits is taken for a pasted key.
        words = re.findall("[A-Z0-9]{1,19}", urlsplit(self.facts.get("base_url", "")).netloc.upper())
        variable = stem = "_".join(["MODEL_API_KEY", *words])[:90]
        taken, number = {each.get("api_key_env") for each in self.agents.values()}, 1
        while variable in taken:
            number += 1
            variable = f"{stem}_{number}"
        return variable

    def change(self, text: str, paths: list[str], setting: str, value: str) -> list[NextStep]:
        """A retry can't change the request, so this starts a new run or gate."""
        again = redo(self.work, *(f"{path}.{setting}={value}" for path in paths))
        if self.deployment:
            return [self._change_deployment(text, setting, value), NextStep("Then start afresh.", again)]
        if paths and again:
            return [NextStep(f"{text} in a new {'gate' if isinstance(self.work, Gate) else 'run'}:", again)]
        return [NextStep(f"{text} where the agent is defined, and start afresh.", redo(self.work))]

    def _change_deployment(self, text: str, setting: str, value: str) -> NextStep:
        assert self.deployment is not None
        text = f"{text} in the deployment {self.deployment}"
        if self._deployed:
            agent = Agent.model_validate(self._deployed).model_dump(mode="json", exclude_defaults=True)
            params = {name: json.dumps(given) for name, given in agent.pop("params", {}).items()}
            if setting.startswith("params."):
                params[setting.removeprefix("params.")] = value
            else:
                agent[setting] = value
            agent["param"] = [f"{name}={given}" for name, given in params.items()]
            if agent.keys() <= _AGENT_FLAGS:
                return NextStep(f"{text}:", command("deployments", "set", self.deployment, **agent))
        # Flags alone would drop some of its settings.
        shown = command("deployments", "show", self.deployment)
        return NextStep(f"{text}, by setting it again from a spec. To see what it holds:", shown)

    def retry(self, text: str, **settings: object) -> NextStep:
        return NextStep(text, retry(self.work, **settings))


def after_failure(work: Run | Gate) -> list[NextStep]:
    failed = _Failed(work)
    return _MENDS.get(failed.cause.code, _any_other)(failed)


def _budget(failed: _Failed) -> list[NextStep]:
    usage, limit = failed.work.usage, failed.facts["limit"]
    is_cost = limit == "max_cost_usd"
    spent = max(failed.facts["amount"], (usage.cost_usd if is_cost else usage.total_tokens) or 0)
    doubled = f"{2 * spent:.3g}" if is_cost and spent < 100 else round(2 * spent)
    text = "What was played is kept, and counts against the new limit. To allow as much again:"
    return [failed.retry(text, **{limit: doubled})]


def _no_usage(failed: _Failed) -> list[NextStep]:
    lifted = redo(failed.work, "limits.max_total_tokens=null", "limits.max_cost_usd=null")
    return [NextStep("No budget can be kept on this model. Start afresh without one.", lifted)]


def _controls(failed: _Failed) -> list[NextStep]:
    paths = [failed.cause.path] if failed.cause.path else []
    stronger = "A retry would keep the judge's answers. Name a stronger judge, in place of MODEL,"
    return [
        *failed.change(stronger, paths, "agent.model", "MODEL"),
        *failed.change("Only if any reply suits any case, turn the controls off", paths, "controls", "0"),
    ]


def _guard(failed: _Failed) -> list[NextStep]:
    text = "A retry would read the same replies. Mend what the error names, then start afresh."
    return [NextStep(text, redo(failed.work))]


def _app_changes(failed: _Failed) -> list[NextStep]:
    text = "Mend the app as the error says. A retry refuses an app that has changed, so start afresh."
    return [NextStep(text, redo(failed.work))]


def _app_refused(failed: _Failed) -> list[NextStep]:
    return [
        failed.retry(f"If the app's `headers` name a variable, put a valid key in it, {_ON_WORKER}. Then:"),
        NextStep("If they name none, the app was sent no key. Add one to its `headers`, and start afresh."),
    ]


def _key_missing(failed: _Failed) -> list[NextStep]:
    where = f"Put it in {failed.facts['variable']}, {_ON_WORKER}"
    return [failed.retry(f"No key was sent{_for_deployment(failed)}. {where}. {_RESTART} Then:")]


def _key_refused(failed: _Failed) -> list[NextStep]:
    if failed.facts.get("key_sent") is False:
        return _no_key_named(failed)
    key = f"The key in {variable}" if (variable := failed.facts.get("variable")) else "The provider's key"
    wanted = "one that may use this model" if failed.facts.get("status") == 403 else "a valid one"
    refused = f"{key} was sent{_for_deployment(failed)}, and refused"
    return [failed.retry(f"{refused}. Put {wanted} there, {_ON_WORKER}. {_RESTART} Then:")]


def _no_key_named(failed: _Failed) -> list[NextStep]:
    if "endpoint" in failed.facts:
        text = "No key was sent. Set the endpoint's `api_key_env` in the config, restart its workers, then:"
        return [failed.retry(text)]
    variable = failed.new_key_variable()
    text = (
        f"No key was sent, and a retry would send none. Put it in {variable}, {_ON_WORKER}. {_RESTART} "
        "A server that isn't your own must also list it in SLUICEGATE_KEY_VARIABLES. "
        "Then name that variable as `api_key_env`"
    )
    return failed.change(text, failed.on_same_server(), "api_key_env", variable)


def _for_deployment(failed: _Failed) -> str:
    return f" for the deployment {failed.deployment}" if failed.deployment else ""


def _unknown_model(failed: _Failed) -> list[NextStep]:
    text = "If the model's name is wrong, give the right one, in place of MODEL,"
    return [
        *failed.change(text, [*failed.culprits], "model", "MODEL"),
        *_other_address(failed),
        failed.retry("If the server has only yet to load the model, then once it has:"),
    ]


def _unreachable(failed: _Failed) -> list[NextStep]:
    text = "Start the server, or let the worker reach it. What was played is kept. Then:"
    return [failed.retry(text), *_other_address(failed)]


def _other_address(failed: _Failed) -> list[NextStep]:
    paths = failed.on_same_server()
    if not (paths or (failed.deployment and "base_url" in failed.facts)):
        return []
    text = "If the address is wrong (most end in /v1), give the right one, in place of URL,"
    return failed.change(text, paths, "base_url", "URL")


def _setting(failed: _Failed) -> list[NextStep]:
    setting, value = failed.facts["setting"], failed.facts.get("remedy")
    how = "Change that setting" if value else f"Give {setting} another value, in place of VALUE,"
    text = f"A retry would send the same request. {how}"
    return failed.change(text, [*failed.culprits], setting, value or "VALUE")


def _no_credit(failed: _Failed) -> list[NextStep]:
    return [failed.retry("Raise the account's credit or quota. What was played is kept. Then:")]


def _throttled(failed: _Failed) -> list[NextStep]:
    fewer = max(1, (failed.work.record.limits.concurrency or 2 * _LOWER_CONCURRENCY) // 2)
    text = "The server kept refusing calls as too many. To play what is left, fewer at once:"
    return [failed.retry(text, concurrency=fewer)]


def _any_other(failed: _Failed) -> list[NextStep]:
    work, steps = failed.work, []
    if isinstance(work, Run) and work.counts.errored > 1:
        steps.append(NextStep("To see what errored:", command("episodes", "list", work.id, status="errored")))
    return [
        *steps,
        failed.retry("Once the cause has passed or is mended, play only what errored or never ran:"),
        NextStep(
            f"If the cause is in the request, start afresh with {flag_name('set')} PATH=VALUE.", redo(work)
        ),
    ]


_MENDS: dict[CauseCode, Callable[[_Failed], list[NextStep]]] = {
    CauseCode.BUDGET_SPENT: _budget,
    CauseCode.USAGE_UNKNOWN: _no_usage,
    CauseCode.CONTROLS_FAILED: _controls,
    CauseCode.GUARD_FAILED: _guard,
    CauseCode.APP_NEVER_CALLED: _app_changes,
    CauseCode.APP_BROKEN: _app_changes,
    CauseCode.APP_KEY_REFUSED: _app_refused,
    CauseCode.KEY_MISSING: _key_missing,
    CauseCode.KEY_REFUSED: _key_refused,
    CauseCode.OUT_OF_CREDIT: _no_credit,
    CauseCode.SETTING_REFUSED: _setting,
    CauseCode.UNKNOWN_MODEL: _unknown_model,
    CauseCode.UNREACHABLE: _unreachable,
    CauseCode.THROTTLED: _throttled,
}
