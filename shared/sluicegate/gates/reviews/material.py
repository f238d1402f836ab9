"""What the agents were given beside a case's input. It comes from the case, so it tells no side."""

from sluicegate.core.case import Case
from sluicegate.core.images import images_in, is_image_column, urls_in
from sluicegate.envs.catalog import BUILT_IN
from sluicegate.envs.columns import is_in_input, texts_for_a_model
from sluicegate.envs.inputs import messages_in
from sluicegate.matching.choices import choices_in
from sluicegate.specs.requests import EnvironmentSpec


def context_of(case: Case, environment: EnvironmentSpec) -> str | None:
    """The template as it was filled in, and the system text, passages and options that it doesn't hold."""
    profile = BUILT_IN.get(environment.name)
    prompt = profile.filled_template(environment.options, case) if profile else ""
    sections = {
        column: "\n\n".join(text for text in texts if text not in prompt)
        for column, texts in texts_for_a_model(case).items()
        if not is_image_column(column)
    }
    choices = choices_in(case.metadata)
    if not prompt and not all(is_in_input(case, text) for text in choices.texts):
        sections["options"] = choices.lettered()
    return (
        "\n\n".join(f"{name}:\n{text}" for name, text in [*sections.items(), ("prompt", prompt)] if text)
        or None
    )


def images_of(case: Case) -> list[str]:
    return [*dict.fromkeys([*images_in(case.metadata), *urls_in(messages_in(case))])]
