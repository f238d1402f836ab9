import json
import time

import pytest

from tests.apps.conftest import PROGRAMS, SEARCH_TOKEN, cases
from tests.cli.harness import finish, read_until
from tests.support.cluster import Api, Process

ONE_AT_A_TIME = {"concurrency": 1}


@pytest.mark.parametrize("how", ["hangs up", "walks away"])
def test_a_fallback_for_a_call_that_we_held_is_not_scored(apps_api, upstream, swapped, how):
    run = apps_api.run(agent=swapped("impatient", "429"), cases=cases(how))
    [episode] = apps_api.episodes(run["id"])
    assert (episode["status"], episode["scores"]) == ("errored", {})
    assert "gave up on a model call" in episode["error"]
    assert len(upstream.seen) <= 1


def test_a_call_that_was_given_up_in_the_queue_is_never_sent(apps_api, upstream):
    agent = {"app": "impatient", "model": "m", "endpoint": "one-a-minute"}
    run = apps_api.run(agent=agent, cases=cases("hangs up", "walks away", "later"))
    statuses = [episode["status"] for episode in apps_api.episodes(run["id"])]
    assert (statuses, len(upstream.seen)) == (["scored", "errored", "errored"], 1)


def test_a_fallback_for_a_slow_model_is_the_models_failure(apps_api, swapped):
    run = apps_api.run(agent=swapped("impatient", "slow"), cases=cases("hangs up"))
    assert (run["scores"]["task"]["mean"], run["usage"]["calls"]) == (0, 1)


def test_an_outage_that_the_app_hides_is_not_scored_unless_it_passed(apps_api, swapped):
    run = apps_api.run(agent=swapped("embeds"), cases=cases("flaky", "down"), limits=ONE_AT_A_TIME)
    assert [episode["status"] for episode in apps_api.episodes(run["id"])] == ["scored", "errored"]


def test_judges_and_scorers_get_what_the_model_was_shown(apps_api, upstream, swapped):
    judge = {"type": "judge", "agent": {"model": "400", "base_url": f"{upstream.url}/judge"}}
    scorers = [{"type": "python", "name": "context"}, judge]
    run = apps_api.run(agent=swapped("retrieves"), cases=cases("When?"), scorers=scorers)
    [episode] = apps_api.episodes(run["id"])
    assert episode["reasons"]["context"] == "Context: the shop shuts at ten. | When?"
    transcript = json.loads(upstream.bodies("/judge")[0]["messages"][-1]["content"])["transcript"]
    shown = [{"role": "system", "content": "Context: the shop shuts at ten."}]
    assert transcript[-1] == {"app_showed_its_model": shown}


def test_a_pairwise_judge_gets_each_sides_context(apps_api, upstream, swapped):
    judge = {
        "type": "pairwise",
        "controls": 0,
        "agent": {"model": "400", "base_url": f"{upstream.url}/judge"},
    }
    sides = {"baseline": swapped("retrieves"), "candidate": swapped("ask", "worse")}
    apps_api.gate(
        **sides, cases=cases("When?"), scorers=[judge], policy={"rule": "threshold", "min_cases": 1}
    )
    document = json.loads(upstream.bodies("/judge")[0]["messages"][-1]["content"])
    own, other = ("first", "second") if document["first"] == "When?" else ("second", "first")
    assert "shuts at ten" in document[f"{own}_app_showed_its_model"][0]["content"]
    assert document[f"{other}_app_showed_its_model"] == []


def test_a_call_after_the_app_returned_belongs_to_no_later_case(apps_api, upstream, swapped):
    ways = ["thread", "pool", "task", "nothing"]
    run = apps_api.run(agent=swapped("leaves_work"), cases=cases(*ways), limits=ONE_AT_A_TIME)
    episodes = apps_api.episodes(run["id"])
    assert [[call["sent"][0]["content"] for call in e["app_calls"]] for e in episodes] == [[w] for w in ways]
    assert (len(upstream.seen), len({e["app_turns"][0]["reply"]["process"] for e in episodes})) == (4, 1)


def test_a_late_call_through_openais_client_is_refused(apps_api, upstream, swapped):
    apps_api.run(agent=swapped("sdk"), cases=cases("leaves_a_thread", "wakes_it"), limits=ONE_AT_A_TIME)
    assert [body["messages"][0]["content"] for body in upstream.bodies("/model")] == ["first", "second"]


def test_a_thread_may_work_for_later_episodes(apps_api, swapped):
    run = apps_api.run(agent=swapped("has_a_queue"), cases=cases("a", "b", "c"))
    assert (run["scores"]["task"]["mean"], run["usage"]["calls"]) == (1, 3)


def test_the_workers_secrets_are_neither_stored_nor_handed_over(apps_api, swapped):
    run = apps_api.run(agent=swapped("leaks"), cases=cases("raises", "returns", "is told"))
    episodes = apps_api.episodes(run["id"])
    assert SEARCH_TOKEN not in json.dumps(episodes)
    raised, returned, told = (episode["app_turns"][0] for episode in episodes)
    assert raised["error"] == "ValueError: bad key [redacted]" and "using [redacted]" in raised["output"]
    assert returned["reply"] == {"said": "search with [redacted]", "key": "[redacted]"}
    assert "Incorrect key: Bearer [redacted]" in told["reply"][::-1]


def test_a_process_that_ran_out_of_memory_is_replaced(apps_api):
    run = apps_api.run(agent={"app": "fills_memory"}, cases=cases("fill", "next"), limits=ONE_AT_A_TIME)
    assert [episode["scores"]["task"] for episode in apps_api.episodes(run["id"])] == [0, 1]


def test_one_crash_of_a_url_leaves_a_budget_in_force(apps_api, upstream):
    agent = {"app": {"url": f"{upstream.url}/ask", "answer": "$.result.text", "usage": "used"}}
    limits = ONE_AT_A_TIME | {"max_total_tokens": 20}
    run = apps_api.run(agent=agent, cases=cases("500", "a", "b", "c"), limits=limits)
    assert (run["counts"]["scored"], run["usage"]["total_tokens"]) == (3, 20)
    assert "the budget is spent" in run["error"]


@pytest.mark.parametrize("api", ["chat", "responses"])
def test_settings_reasoning_and_token_details_pass_through(apps_api, upstream, swapped, api):
    run = apps_api.run(agent=swapped("sdk", "thinker"), cases=cases(api))
    [turn] = apps_api.episodes(run["id"])[0]["app_turns"]
    assert turn["reply"] == ["Let me see.", 4, 3], turn["output"]
    first, second = upstream.bodies("/model")
    assert (first["store"], first["service_tier"], first["verbosity"]) == (False, "flex", "low")
    assert second["messages"][-2] == {
        "role": "assistant",
        "content": "one",
        "reasoning_content": "Let me see.",
    }
    if api == "responses":
        assert first["truncation"] == "auto"
        assert first["messages"][0] == {"role": "system", "content": "Be brief.\n\nUse English."}
        assert [message["role"] for message in second["messages"]] == ["system", "user", "assistant", "user"]
        assert second["messages"][0]["content"] == "Use English.\n\nNo jokes."


def test_abandoned_calls_are_paid_for_but_are_no_part_of_the_play(apps_api, swapped):
    scorers = [{"type": "within", "tokens": 90}, {"type": "python", "name": "context"}]
    suite = cases("first", params={"follow_ups": ["second"]}, target="second")
    run = apps_api.run(
        agent=swapped("stamped"), cases=suite, scorers=scorers, limits={"max_total_tokens": 60}
    )
    assert (run["status"], run["usage"]["calls"]) == ("failed", 4)
    run = apps_api.ended(apps_api.submit(f"/runs/{run['id']}/retry", {"limits": {"max_total_tokens": None}}))
    [episode] = apps_api.episodes(run["id"])
    assert (run["usage"]["calls"], episode["scores"]["within"]) == (10, 1)
    shown = [text.partition(" is ")[0] for text in episode["reasons"]["context"].split(" | ")]
    assert shown == ["It", "context 1", "first", "It", "context 3", "second"]


def test_a_deployment_without_a_record_of_its_files_is_no_baseline(apps_api, swapped):
    agent = (
        apps_api.put("/deployments/old", json={"agent": swapped("ask")}).raise_for_status().json()["agent"]
    )
    del agent["app_identity"]["files"]  # As release 0.2.0 stored it.
    apps_api.put("/deployments/old", json={"agent": agent}).raise_for_status()
    gate = {"baseline": {"deployment": "old"}, "candidate": swapped("ask"), "cases": cases("a", "b")}
    assert "set the deployment again" in apps_api.post("/gates", json=gate).json()["detail"]


def test_progress_says_that_an_app_is_starting_and_a_failed_import_names_the_python(shell, tmp_path):
    bot = "import os, time\nwhile not os.path.exists('go'):\n    time.sleep(0.05)\nimport not_installed\n"
    (tmp_path / "bot.py").write_text(bot)
    (tmp_path / "q.csv").write_text("question,answer\na,a\n")
    terminal = {"TTY_COMPATIBLE": "1", "TTY_INTERACTIVE": "1", "TERM": "xterm", "COLUMNS": "200"}
    command = shell.start("run", "--app", "bot.py:answer", "--cases", "q.csv", **terminal)
    read_until(command, "the app is starting")
    (tmp_path / "go").touch()
    ended = finish(command)
    assert "not_installed" in ended.out + ended.err and "--interpreter" in ended.out + ended.err


def test_sigterm_lets_the_turn_finish(tmp_path, upstream, swapped):
    config = {"apps": {"stamped": {"python": "everyday.py:stamped", "directory": str(PROGRAMS)}}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    env = {"SLUICEGATE_DATA_DIR": str(tmp_path / "data"), "SLUICEGATE_CONFIG": str(tmp_path / "config.json")}
    with Process("serve", env=env) as server, Api(server.url) as api:
        api.submit("/runs", {"agent": swapped("stamped", "slow"), "cases": cases("a")})
        while not upstream.seen:
            time.sleep(0.02)
        server.stop()
    assert len(upstream.seen) == 3
