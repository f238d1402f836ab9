"""A baseline with options of its own meets another prompt, and is scored as the candidate is."""

import pytest

from tests.api.fake_models import questions, solver

SUITE = {"cases": questions(4), "policy": {"rule": "threshold", "min_cases": 3}}


@pytest.mark.parametrize(
    ("given", "told"),
    [
        ({"baseline_options": {"match": "exact"}}, "must be the same for both sides"),
        ({"baseline_options": {"tools": []}}, "in answer, template, send_columns can differ"),
        ({"baseline_options": {"template": "No field."}}, "baseline_options.template"),
        ({"baseline_options": {"template": "{gone}"}}, "with the baseline's prompt and tools"),
        ({"baseline": {"deployment": "with-options"}}, "can't go with a deployment"),
    ],
)
def test_what_would_make_the_sides_unlike_is_refused(api, given, told):
    agent = {"model": "never-called", "base_url": "http://127.0.0.1:1/v1"}
    api.put("/deployments/with-options", json={"agent": agent}).raise_for_status()
    request = {"baseline": agent, "candidate": agent, "baseline_options": {"template": "Q: {input}"}}
    refused = api.post("/gates", json=SUITE | request | given)
    assert refused.is_client_error and told in refused.text, refused.text


@pytest.mark.parametrize(("options", "is_shared"), [({}, True), ({"template": "Q: {input}"}, False)])
def test_sides_with_other_prompts_are_priced_by_their_own_cache_hits(
    embedded, fake_models, options, is_shared
):
    agent = fake_models.agent(solver()) | {"price": {"input": 1, "output": 1, "cached_input": 0.1}}
    policy = SUITE["policy"] | {"signals": [{"score": "task"}, {"score": "usage.cost"}]}
    gate = embedded.gate(
        baseline=agent, candidate=agent, baseline_options=options, **SUITE | {"policy": policy}
    )
    assert gate["spec"]["prices"]["share_a_cache"] is is_shared
