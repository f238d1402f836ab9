import pytest

from sluicegate.resources import Run
from sluicegate.wording.next_steps import next_steps
from tests.apps.conftest import cases
from tests.apps.test_local_code import has_ended


def test_an_unruly_function_harms_no_other_episode(apps_api):
    orders = ("raise", "exit", "hang", "print", "huge", "shapeless")
    run = apps_api.run(agent={"app": "unruly"}, cases=cases(*orders, "fine", "well"))
    assert (run["status"], run["stop_reasons"]) == ("completed", {"app_error": 6, "done": 2})
    assert [step.command for step in next_steps(Run(**run))] == [
        ("episodes", "list", run["id"], "--stop-reason", "app_error"),
        ("redo", run["id"]),
    ]
    episodes = apps_api.episodes(run["id"])
    assert [episode["scores"]["task"] for episode in episodes] == [0] * 6 + [1] * 2
    raised, exited, hung, printed, huge, shapeless, fine, _ = (e["app_turns"][0] for e in episodes)
    assert raised["error"] == "KeyError: 'no such order'"
    assert "about to raise" in raised["output"] and "in unruly" in raised["output"]
    assert (exited["error"], exited["output"]) == ("it exited with code 3", "about to exit")
    assert "within 8 s" in hung["error"] and has_ended(int(hung["output"].split()[-1]))
    assert "printed more than" in printed["error"] and len(printed["output"]) <= 8000
    assert "larger than 16 MiB" in huge["error"]
    assert "nothing at $.text" in shapeless["error"]
    assert fine["reply"] == {"text": "fine", "secrets": [], "prefix": str(apps_api.folder / "venv")}
    assert (fine["input"], run["usage"]["total_tokens"]) == ("fine", None)


def test_a_failed_import_stops_the_run(apps_api):
    run = apps_api.run(agent={"app": "misnamed"}, cases=cases("a", "b"))
    assert (run["status"], run["counts"]["scored"]) == ("failed", 0)
    assert "can't be imported: AttributeError" in run["error"]


def test_a_command_that_crashes_passes_no_check(apps_api, swapped):
    scorers = [{"type": "path", "forbidden": ["refund"]}]
    run = apps_api.run(agent=swapped("command"), cases=cases("héllo", "fail"), scorers=scorers)
    fine, failed = apps_api.episodes(run["id"])
    assert [(e["scores"]["task"], e["scores"]["path"]) for e in (fine, failed)] == [(1, 1), (0, 0)]
    assert failed["app_turns"][0]["output"] == "it went wrong"


def test_a_url_gets_its_template_and_is_read_by_paths(apps_api, upstream, swapped):
    app = {
        "url": f"{upstream.url}/ask",
        "body": {"question": "{input}", "with": "model {model}", "user": {"plan": "{plan}"}},
        "headers": {"Authorization": "Bearer ${OPENAI_API_KEY}"},
        "answer": "$.result.text",
        "tool_calls": "calls",
        "usage": "used",
    }
    run = apps_api.run(
        agent={"app": app, "model": "my tune"},
        cases=cases('say "hi"', metadata={"plan": 2}),
        scorers=[{"type": "judge", "agent": {"model": "400", "base_url": f"{upstream.url}/judge"}}],
    )
    _, headers, body = upstream.seen[0]
    assert body == {"question": 'say "hi"', "with": "model my tune", "user": {"plan": 2}}
    assert headers["authorization"] == "Bearer the-key-of-the-team" and headers["traceparent"]
    [episode] = apps_api.episodes(run["id"])
    assert (episode["scores"]["task"], episode["usage"]["total_tokens"]) == (1, 10)
    assert episode["steps"][0]["observation"] == ["a.md"]
    assert "a.md" in upstream.bodies("/judge")[0]["messages"][-1]["content"]


@pytest.mark.parametrize(
    ("path", "question", "ending"),
    [
        ("text", "busy", "done"),
        ("text", "500", "app_error"),
        ("json", "hello", "app_error"),
        ("text", "401", None),
        ("text", "404", None),
    ],
)
def test_whose_failure_a_urls_is(apps_api, upstream, path, question, ending):
    run = apps_api.run(agent={"app": f"{upstream.url}/{path}"}, cases=cases(question))
    assert run["stop_reasons"] == ({ending: 1} if ending else {})
    assert run["status"] == ("completed" if ending else "failed")


URL = "http://127.0.0.1:1/ask"


@pytest.mark.parametrize(
    ("spec", "said"),
    [
        ({"agent": {"app": {"python": "bot.py:answer"}}}, "is code"),
        ({"agent": {"app": {"url": URL, "command": ["true"]}}}, "is code"),
        ({"agent": {"app": "bot.py:answer"}}, "is code"),
        ({"agent": {"app": "../config"}}, "agent.app"),
        ({"agent": {"app": "asks"}}, "did you mean 'ask'"),
        ({"agent": {}}, "agent.model: is required"),
        ({"agent": {"app": URL, "model": "m"}}, "would never reach the app"),
        ({"agent": {"app": "ask", "params": {"temperature": 0}}}, "params has no effect"),
        ({"agent": {"app": "ask", "system_prompt": "Be brief."}}, "writes its own prompts"),
        ({"agent": {"app": {"url": URL, "body": {"q": "{input} {target}"}}}}, "can't name the target"),
        ({"agent": {"app": {"url": URL, "body": {"q": "{input} {logged.reply}"}}}}, "metadata.logged"),
        ({"agent": {"app": {"url": URL, "body": {"q": "input"}}}}, "names no field"),
        ({"agent": {"app": {"url": URL, "headers": {"X-Api-Key": "abc"}}}}, "can't hold a key"),
        ({"agent": {"app": "ask", "app_identity": {"definition": "0" * 16}}}, "has changed"),
        ({"environment": "release", "cases": None}, "hands out actions"),
        ({"scorers": [{"type": "judge", "agent": {"app": "ask"}}]}, "no other part"),
        ({"scorers": [{"type": "path", "forbidden": ["refund"]}]}, "can't be seen"),
    ],
)
def test_what_would_mislead_is_refused(apps_api, spec, said):
    response = apps_api.post("/runs", json={"agent": {"app": "ask"}, "cases": cases("a")} | spec)
    assert (response.status_code, said in response.json()["detail"]) == (422, True), response.text


def test_a_deployed_url_is_played_afresh_as_its_code_may_have_changed(apps_api, upstream):
    own_gate = {"cases": cases("hi"), "policy": {"rule": "threshold", "min_cases": 1}}
    serving = {"agent": {"app": f"{upstream.url}/old/text"}, "gate": own_gate}
    apps_api.put("/deployments/behind-a-url", json=serving).raise_for_status()
    for _ in range(2):
        candidate = {"app": f"{upstream.url}/new/text"}
        apps_api.ended(apps_api.submit("/deployments/behind-a-url/gates", {"candidate": candidate}))
    assert len(upstream.bodies("/old/text")) == 2


def test_an_error_names_a_url_without_its_query(apps_api, upstream):
    run = apps_api.run(agent={"app": f"{upstream.url}/ask?tenant=t1"}, cases=cases("401"))
    assert f"the app at {upstream.url}/ask: " in run["error"]
