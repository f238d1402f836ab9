import json
from pathlib import Path

import pytest

from tests.api.checks import at_once, refusal
from tests.api.fake_models import questions, solver
from tests.support.programs import public_data

DATA = Path(__file__).parents[1] / "data"


def upload(api, name, content, **options):
    response = api.post("/suites/upload", params={"name": name, **options}, content=content)
    assert response.status_code == 201, response.text
    return response.json()


def test_a_run_keeps_the_version_that_it_played(api, fake_models, name):
    api.submit("/suites", {"name": name, "cases": questions(2)})
    first = api.run(agent=fake_models.agent(solver()), suite=name)
    assert upload(api, name, "Question;Expected\r\nSay [[7]];007\r\n".encode("utf-16"))["version"] == 2
    assert api.read(f"/runs/{first['id']}")["spec"]["suite"] == f"{name}@1"
    assert [s["case_count"] for s in api.items("/suites", name=name, limit=1)] == [1, 2]
    assert [case["target"] for case in api.items(f"/suites/{name}/cases")] == ["007"]
    assert [case["id"] for case in api.items(f"/suites/{name}@1/cases", limit=1)] == ["q0", "q1"]
    assert "its latest is 2" in refusal(api.get(f"/suites/{name}@3"), 404)
    api.delete(f"/runs/{first['id']}")
    assert api.read(f"/suites/{name}@1")["case_count"] == 2


def test_racing_imports_each_get_a_version(api, name):
    made = at_once(lambda n: api.submit("/suites", {"name": name, "cases": questions(n)}), range(1, 7))
    assert sorted(suite["version"] for suite in made) == [1, 2, 3, 4, 5, 6]


def test_an_upload_takes_a_key(fleet, name):
    def send(content):
        return fleet.post(f"/suites/upload?name={name}", content=content, headers={"Idempotency-Key": name})

    assert send("input,target\na,b").json() == send("input,target\na,b").json()
    refusal(send("input,target\na,c"), 409)


def test_an_export_imports_unchanged(api, name):
    cases = [
        {
            "id": "007",
            "input": " two\nlines ",
            "target": False,
            "tags": ["a, b"],
            "metadata": {"z": 1, "input": []},
        },
        {"input": [{"role": "user", "content": "é\u2028"}], "target": 0},
        {"input": '{"a": 1}', "target": ""},
        {"params": {"seed": 2**62}},
    ]
    api.submit("/suites", {"name": name, "cases": cases})
    exported = api.get(f"/suites/{name}/export").content
    upload(api, name, exported)
    assert api.get(f"/suites/{name}@2/export").content == exported
    assert all(
        json.loads(line).items() >= case.items()
        for line, case in zip(exported.splitlines(), cases, strict=True)
    )


def test_a_bad_file_is_refused_with_its_row(fleet, name):
    assert "row 3" in refusal(fleet.post(f"/suites/upload?name={name}", content="input,target\na,b\nc,d,e\n"))
    assert "--data-binary" in refusal(fleet.post(f"/suites/upload?name={name}", files={"file": b"input\na"}))
    refusal(fleet.get(f"/suites/{name}"), 404)


@pytest.mark.parametrize("log", ["audit_plain.jsonl", "audit_current.jsonl"])
def test_an_audit_log_becomes_a_suite(fleet, name, log):
    content = (DATA / log).read_bytes()
    assert "31" in refusal(
        fleet.post(f"/suites/upload?name={name}&min_cases=32&all_verdicts=false", content=content)
    )
    suite = fleet.post(f"/suites/upload?name={name}&all_verdicts=false", content=content).json()
    assert (suite["case_count"], suite["report"]["format"]) == (31, "audit")
    assert upload(fleet, name, content)["case_count"] == 40


def test_successes_become_a_suite_with_their_paths(api, scripted, name):
    cases = [{"id": "whole"}, {"id": "short", "params": {"max_steps": 3}}]
    run = api.run(agent=scripted(), cases=cases, repeats=2)
    api.submit("/suites", {"name": name, "run": run["id"]})
    [case] = api.items(f"/suites/{name}/cases")
    path = ["inspect"] * 3 + ["set_field"] * 3 + ["set_decision", "submit"]
    assert (case["id"], case["metadata"]) == ("whole", {"reference_path": path})
    assert api.run(agent=scripted(), suite=name)["scores"]["path_distance"]["mean"] == 0


def test_100_000_cases_import(fleet, name):
    rows = "".join(f"What is {n} + 1?,{n + 1}\n" for n in range(100_000))
    assert upload(fleet, name, f"question,answer\n{rows}")["case_count"] == 100_000
    [last] = fleet.read(f"/suites/{name}/cases", cursor="99998")["items"]
    assert (last["id"], last["target"]) == ("100000", "100000")


def test_gsm8k_gives_the_published_counts(fleet, fake_models, name):
    upload(fleet, name, public_data("gsm8k_test.jsonl").read_bytes())
    rows = map(json.loads, public_data("gsm8k_model_solutions.jsonl").read_bytes().splitlines())
    recorded = {row["question"].strip(): row for row in rows}
    published = {
        "6b_finetuning": 286,
        "6b_verification": 515,
        "175b_finetuning": 458,
        "175b_verification": 742,
    }
    for model, right in published.items():
        agent = fake_models.agent(
            lambda request, model=model: recorded[request["messages"][-1]["content"].strip()][model][
                "solution"
            ]
        )
        run = fleet.run(
            agent=agent, suite=name, environment={"name": "answer", "options": {"match": "number"}}
        )
        assert (run["counts"]["scored"], run["scores"]["task"]["histogram"][-1]) == (1319, right)


def test_changes_are_of_cases_and_not_of_their_order(api, name):
    cases = [{"id": f"q{n}", "input": str(n), "metadata": {"a": 1, "b": 2}} for n in range(4)]
    api.submit("/suites", {"name": name, "cases": cases})
    assert api.read(f"/suites/{name}/changes") == {"since": None, "counts": {}, "examples": []}
    cases[0]["metadata"], cases[1]["input"] = {"b": 2, "a": 1}, "other"
    api.submit("/suites", {"name": name, "cases": cases[2::-1]})
    changes = api.read(f"/suites/{name}/changes")
    assert (changes["since"], changes["counts"]) == (1, {"edited": 1, "removed": 1})
    assert [each["before"]["id"] for each in changes["examples"]] == ["q1", "q3"]
