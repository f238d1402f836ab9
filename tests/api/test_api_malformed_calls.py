"""Malformed calls are repeats only if the model wrote the same."""

import pytest

from tests.api.fake_models import uses
from tests.worker.models.stub import fails, says

SUBMIT = uses(("submit", {}))
MISTAKES = {
    "arguments": lambda text: uses(("inspect", f"{{{text}")),
    "tool": lambda text: uses((text, "{")),
    "words": says,
    "rejected": lambda text: fails(500, f"error parsing tool call: raw='{text}', err=unexpected end"),
}


@pytest.mark.parametrize("mistake", MISTAKES.values(), ids=MISTAKES)
def test_only_the_same_mistake_is_a_loop(embedded, fake_models, mistake):
    for texts, expected in {"abc": (0, 0), "aaa": (1, 0.5)}.items():
        run = embedded.run(agent=fake_models.agent([*map(mistake, texts), SUBMIT]), cases=[{}])
        [episode] = embedded.episodes(run["id"])
        assert (episode["scores"]["loops"], episode["scores"]["repeated_actions"]) == expected


def test_a_rejected_call_is_shown_and_counts_alike_after_a_retry(embedded, fake_models):
    rejected = [MISTAKES["rejected"]("inspect(")] * 3
    agent = fake_models.agent([*rejected, fails(401)])
    run = embedded.run(agent=agent, cases=[{}])
    fake_models.change(agent, [*rejected, SUBMIT])
    embedded.submit(f"/runs/{run['id']}/retry", {})
    embedded.ended(run)
    [episode] = embedded.episodes(run["id"])
    assert (episode["scores"]["loops"], episode["steps"][0]["unreadable_call"]["arguments"]) == (
        1,
        "inspect(",
    )
