import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sluicegate.files.results import read_results
from sluicegate.files.results.exported import defuse, restore
from sluicegate.stats import compare
from tests.api.checks import refusal
from tests.api.fake_models import questions, solver
from tests.support.cluster import classic_cases
from tests.worker.models.stub import fails, says


def chats(api, run, **filters):
    response = api.get(f"/runs/{run['id']}/export", params={"format": "chat", **filters})
    assert response.headers["content-type"] == "application/x-ndjson"
    return [json.loads(line) for line in response.content.splitlines()]


def table(api, run, **filters):
    response = api.get(f"/runs/{run['id']}/export", params={"format": "csv", **filters})
    assert response.headers["content-type"] == "text/csv; charset=utf-8"
    return response.content.decode()


def test_chats_by_tool_are_fit_for_fine_tuning(api, scripted):
    run = api.run(agent=scripted())
    exported = chats(api, run)
    assert len(exported) == 3
    for chat in exported:
        messages = chat["messages"]
        assert [m["role"] for m in messages] == ["system", "user", *["assistant", "tool"] * 7, "assistant"]
        calls = [call for message in messages for call in message.get("tool_calls", ())]
        assert [call["id"] for call in calls[:-1]] == [m["tool_call_id"] for m in messages[3::2]]
        assert {call["function"]["name"] for call in calls} == {t["function"]["name"] for t in chat["tools"]}
        assert chat["rewards"] == [0.04] * 3 + [0.25] * 4 + [1.0]
        assert (chat["total_reward"], chat["scores"]["task"], chat["status"]) == (2.12, 1, "scored")
        assert api.read(f"/episodes/{chat['episode_id']}")["case_id"] == chat["case_id"]


def test_chats_by_json_have_no_tools(fleet, scripted):
    [chat] = chats(fleet, fleet.run(agent=scripted(actions="json"), cases=classic_cases(1)))
    assert "tools" not in chat
    assert json.loads(chat["messages"][-1]["content"]) == {"action_type": "submit"}


def test_chats_leave_out_episodes_without_an_answer_and_take_filters(api, fake_models):
    odd_ones = {0: fails(400), 1: says(None), 2: "wrong"}
    agent = fake_models.agent(lambda request: odd_ones.get(n := int(solver()(request)), str(n)))
    run = api.run(agent=agent, cases=questions(130))
    assert [chat["case_id"] for chat in chats(api, run)] == [f"q{n}" for n in range(2, 130)]
    [wrong] = chats(api, run, max_score=0.5)
    assert wrong["messages"] == [
        {"role": "user", "content": "Say [[2]]"},
        {"role": "assistant", "content": "wrong"},
    ]
    header, errored = csv.reader(io.StringIO(table(api, run, status="errored")))
    assert header == ["episode_id", "case_id", "repeat", "status", "stop_reason", "total_reward", "task"]
    assert errored[1:] == ["q0", "0", "errored", "", "", ""]


def test_csv_runs_no_formula_and_reads_back_to_the_same_verdict(api, fake_models, tmp_path):
    ids = ["=1+1", "-5", "+x", "@SUM(A1)", "'=quoted", "a;=2+2", 'com,ma "q"', "two\nlines", "007", "é"]
    cases = [case | {"id": ids[n]} if n < len(ids) else case for n, case in enumerate(questions(45))]
    judge = fake_models.agent(
        lambda request: "?" if "[[3]]" in str(request) else {"ok": {"reason": "", "score": 5}}
    )
    workload = {
        "cases": cases,
        "repeats": 2,
        "scorers": [{"type": "judge", "agent": judge, "rubric": ["ok"]}],
    }
    runs = [
        api.run(agent=fake_models.agent(s), **workload)
        for s in (solver(), solver("no", lambda n: n % 3 == 1))
    ]
    sides = []
    for run in runs:
        text = table(api, run)
        for separator in ",;":
            cells = [cell for row in csv.reader(io.StringIO(text), delimiter=separator) for cell in row]
            assert not [cell for cell in cells if cell.startswith(("=", "+", "-", "@"))]
        (tmp_path / "scores.csv").write_bytes(text.encode())
        sides.append(read_results(tmp_path / "scores.csv"))
    assert [row["case_id"] for row in sides[0][::2]] == [case["id"] for case in cases]
    policy = {"early_stop": False, "signals": [{"score": "task"}]}
    gate = api.gate(baseline={"run": runs[0]["id"]}, candidate={"run": runs[1]["id"]}, policy=policy)
    assert (gate["verdict"], gate["cases_errored"]) == ("block", 1)
    decision = compare(*sides, policy).model_dump(mode="json")
    assert all(guard in gate["guards"] for guard in decision.pop("guards"))  # Scores alone allow fewer.
    assert {field: gate[field] for field in decision} == decision


@given(st.text(alphabet="'\"=-+@;\t\n a"))
def test_defusing_can_be_undone(text):
    assert restore(defuse(text)) == text
    assert not defuse(text).lstrip().startswith(("=", "+", "-", "@"))


@pytest.mark.parametrize(
    ("query", "cause"),
    [("format=xls", "'chat' or 'csv'"), ("limit=1", "unknown field"), ("score=tsk&min_score=1", "'task'")],
)
def test_a_bad_export_is_refused_before_it_streams(fleet, query, cause):
    run = fleet.submit("/runs", {"agent": "scripted/careful"})
    assert cause in refusal(fleet.get(f"/runs/{run['id']}/export?{query}"))
    assert "no run" in refusal(fleet.get("/runs/run_0/export"), 404)
