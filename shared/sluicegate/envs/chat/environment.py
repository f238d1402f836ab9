"""One conversation: what each call and reply gets in return, and what it all scores."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from sluicegate.core.case import Case
from sluicegate.core.episode.action_check import action_problem
from sluicegate.core.episode.environment import CHECK, Action, ActionSpec, Environment, Transition
from sluicegate.core.episode.trajectory import Score, Step
from sluicegate.core.text.json_text import as_text
from sluicegate.core.values import Message
from sluicegate.envs.chat import case_checks
from sluicegate.envs.chat.arguments import matches
from sluicegate.envs.chat.options import ChatOptions, ChatParams, Tool
from sluicegate.envs.chat.pairing import CALLS, call_checks, pair_calls
from sluicegate.envs.columns import with_columns
from sluicegate.envs.echoes import match_reply
from sluicegate.envs.inputs import messages_in, with_choices
from sluicegate.matching.choices import choices_in
from sluicegate.matching.fields import field_checks
from sluicegate.matching.matches import FORMAT, MATCH_VERSION, class_format, missed

ANSWER_CHECK = f"{CHECK}answer"
_NO_RESULT = "There is no result for these arguments."
_MOST_FAULTS_TOLD = 10


class ChatEnvironment(Environment):
    """A conversation in which the agent may call your tools: canned ones, or those of MCP servers."""

    name = "chat"
    version = f"1.{MATCH_VERSION}"
    Options = ChatOptions
    takes_replies = True

    options: ChatOptions
    params: ChatParams
    offered: dict[str, ActionSpec]

    @classmethod
    def check_cases(cls, options: ChatOptions, cases: Sequence[Case]) -> None:
        case_checks.check_cases(options, cases)

    @classmethod
    def case_warnings(cls, options: ChatOptions, cases: Sequence[Case]) -> list[str]:
        return case_checks.case_warnings(options, cases)

    def reset(self, case: Case) -> str | list[Message]:
        self._case, self.params = case, ChatParams.model_validate(case.params)
        self._canned: dict[str, Tool] = {tool.name: tool for tool in self.params.tools_with(self.options)}
        self.offered = {name: tool.as_action() for name, tool in self._canned.items()}
        self._with_results = {result.name for result in self.params.results}
        self._follow_ups = iter(self.params.follow_ups)
        self._steps: list[Step] = []
        self._ended = False
        self._answer: str | None = None
        self._before_parting: str | None = None
        self._reasons: dict[str, str] = {}
        prompt = with_columns(messages_in(case) or as_text(case.input), case, self.options.send_columns)
        return with_choices(prompt, choices_in(case.metadata)) if self.options.match == "choice" else prompt

    def offer(self, served: Sequence[ActionSpec]) -> None:
        """Add tools whose calls the caller carries out, where `is_for_server`, and then `record`s."""
        self.offered |= {action.name: action for action in served}

    def is_for_server(self, action: Action) -> bool:
        is_canned = action.name in self._canned or action.name in self._with_results
        return not (is_canned or self._problem(action))

    def step(self, action: Action) -> Transition:
        if action.is_reply:
            return self.answer_reply(action, next(self._follow_ups, None))
        if problem := self._problem(action):
            return self._refuse(action, problem)
        return self.record(action, self._result(action))

    def answer_reply(self, reply: Action, users_text: str | None) -> Transition:
        """With no text, the user is done."""
        if users_text is None:
            self._ended, self._answer = True, reply.arguments["text"]
        return Transition(users_text, done=users_text is None)

    def part(self, reply: Action, users_text: str) -> Transition:
        """The user's last words. Unless the agent acts on them, `reply` may still be its answer."""
        self._before_parting = reply.arguments["text"]
        return Transition(users_text)

    def reject(self, reason: str) -> Transition:
        return self._refuse(Action(""), reason)

    def record(self, action: Action, seen: Transition) -> Transition:
        self._before_parting = None
        self._steps.append(Step(action, None, error=seen.error))
        self._ended |= seen.closing
        return seen

    def scores(self) -> Mapping[str, float]:
        checks: dict[str, float] = {}
        reasons = self._reasons = {}
        if (pairs := pair_calls(self.params, self.options, self._steps)) is not None:
            checks |= call_checks(pairs, self.offered)
            if faults := [pair.fault for pair in pairs if pair.fault]:
                untold = len(faults) - _MOST_FAULTS_TOLD
                more = f"; and {untold:,} more" if untold > 0 else ""
                reasons[CALLS] = "; ".join(faults[:_MOST_FAULTS_TOLD]) + more
        if (answer := self._match_answer()) is not None:
            checks[ANSWER_CHECK] = answer.value
            if answer.reason:
                reasons[ANSWER_CHECK] = answer.reason
        if not checks:
            return {}
        # Or an agent that says nothing at all would pass each case in which no tool may be called.
        unfinished = [] if self._ended else ["the agent didn't bring the conversation to its end"]
        if faults := [*unfinished, *reasons.values()]:
            reasons["task"] = "; ".join(faults)
        scores = {"task": float(self._ended and all(checks.values())), **checks}
        if answer is not None and self.options.match == "class":
            forms = (class_format(text, self.options) for text in self._answers or [""])
            form = max(forms, key=lambda score: score.value)
            scores[FORMAT] = form.value
            if form.reason:
                reasons[FORMAT] = form.reason
        if answer is not None and self.options.match == "json":
            for field, score in self._field_checks().items():
                if (name := CHECK + field) not in scores:  # A tool may have a field's name.
                    scores[name] = score.value
                    reasons |= {name: score.reason} if score.reason else {}
        return scores

    def score_reasons(self) -> Mapping[str, str]:
        return self._reasons

    def _match_answer(self) -> Score | None:
        case, options = self._case, self.options
        if options.match == "none" or not case_checks.has_target(options, case):
            return None
        if self._answer is None:
            return missed(case.target, "the agent gave no final answer")
        scores = (match_reply(text, case, options.match, options) for text in self._answers)
        return max(scores, key=lambda score: score.value)

    def _field_checks(self) -> dict[str, Score]:
        texts: Sequence[str | None] = [None] if self._answer is None else self._answers
        each = (field_checks(text, self._case.target, self.options) for text in texts)
        return max(each, key=lambda checks: sum(score.value for score in checks.values()))

    @property
    def _answers(self) -> list[str]:
        return [text for text in (self._answer, self._before_parting) if text is not None]

    def _problem(self, action: Action) -> str | None:
        return action_problem(action, list(self.offered.values()))

    def _result(self, action: Action) -> Transition:
        for result in self.params.results:
            if result.name == action.name and (
                result.arguments is None or matches(result.arguments, action.arguments)
            ):
                return failed(result.error) if result.error else Transition(result.returns)
        tool = self._canned.get(action.name)
        if tool and tool.returns is not None:
            return Transition(tool.returns)
        return failed(_NO_RESULT) if action.name in self._with_results else Transition("", closing=True)

    def _refuse(self, action: Action, problem: str) -> Transition:
        """Where a right call would have ended the episode, a wrong one gets no second try."""
        meant = [action.name] if action.name in self.offered else self.offered
        closing = bool(meant) and all(map(self._returns_nothing, meant))
        return self.record(action, replace(failed(problem), closing=closing))

    def _returns_nothing(self, name: str) -> bool:
        return name in self._canned and self._canned[name].returns is None and name not in self._with_results


def failed(error: str) -> Transition:
    return Transition({"error": error}, error=error)
