"""What `answer` and `chat` share: both put a case to a model, and match its reply with the target."""

from collections.abc import Collection, Sequence
from typing import Any

from sluicegate.core.case import Case
from sluicegate.core.errors import InvalidInput
from sluicegate.core.images import is_image_column, is_path, values_in
from sluicegate.core.values import JsonObject, Spec
from sluicegate.envs.columns import PromptOptions, columns_for_a_model, is_system
from sluicegate.envs.profile import Profile
from sluicegate.matching.auto import OWN_MATCH
from sluicegate.matching.choices import choices_in
from sluicegate.matching.matches import FORMAT, is_blank
from sluicegate.matching.settling import settled_match
from sluicegate.matching.targets import refuse_cases
from sluicegate.specs.agent import Agent


class ReplyProfile(Profile):
    has_own_episodes = False

    def settle(self, options: Any, cases: Sequence[Case], *, has_scorer: bool) -> Spec:
        pinned = settled_match(options.match, options, cases, is_optional=has_scorer)
        if options.send_columns is None:
            found = {column for case in cases for column in columns_for_a_model(case)}
            sent = found if self.sends_texts(options) else filter(is_image_column, found)
            pinned["send_columns"] = sorted(sent) or None
        settled: Spec = options.model_copy(update=pinned)
        return settled

    def without_auto_match(self, options: Any) -> Spec:
        unmatched: Spec = options.model_copy(update={"match": "none"}) if options.match == "auto" else options
        return unmatched

    def sends_texts(self, options: Any) -> bool:
        """Whether the columns of system text and passages go to a model unasked, as images always do."""
        return True

    def check_play(self, options: Any, cases: Sequence[Case], agent: Agent, max_turns: int) -> None:
        columns = [*filter(is_image_column, options.send_columns or ())]

        def names_a_path(case: Case) -> bool:
            return any(is_path(value) for column in columns for value in values_in(case.metadata, column))

        if columns and agent.kind == "model":
            problem = (
                "a server never reads a path; read the case file with the command or the client, or give "
                "each image as a data URL. There is an image's path"
            )
            refuse_cases(cases, names_a_path, problem)

    def options_beside(self, stored: JsonObject, given: JsonObject) -> JsonObject:
        if given.get("match", "auto") != "auto":
            return given
        return given | {name: stored[name] for name in ("match", "classes") if stored.get(name)}

    def check_alike(self, baseline: JsonObject, candidate: JsonObject) -> None:
        first, second = (set(options.get("send_columns") or ()) for options in (baseline, candidate))
        if first != second:
            side = "candidate" if first - second else "baseline"
            raise InvalidInput(
                f"its model is played without the column {min(first - second or second - first)!r}, which "
                "the other side's gets; name its agent to play it again, or play the other with "
                "`send_columns: []`",
                field=side,
            )

    def options_for_agent(self, options: PromptOptions, agent: Agent) -> Spec:
        columns = options.send_columns or []
        if agent.app is not None:
            columns = []
        elif agent.system_prompt is not None:
            columns = [column for column in columns if not is_system(column)]
        return options.model_copy(update={"send_columns": columns})

    def columns_read(self, options: Any, case: Case) -> Collection[str]:
        return {*columns_for_a_model(case), *choices_in(case.metadata).columns, OWN_MATCH}

    def further_scores(self, options: Any, cases: Sequence[Case]) -> Sequence[str]:
        has_format = options.match == "class" and not any(is_blank(case.target) for case in cases)
        return [FORMAT] if has_format else []

    def play_settings(self, options: Any, cases: Sequence[Case]) -> JsonObject:
        return {"send_columns": options.send_columns} if options.send_columns else {}
