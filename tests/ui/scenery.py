"""A run or gate in each state that the pages must show."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import urlencode

from tests.support.cluster import classic_cases

HOSTILE = """"'></pre></title><script>document.title='ran'</script><img src=x onerror=alert(1)>{{7*7}}"""
HOSTILE_CASE_ID = "../a/b?c=1&d#e %2F <b>é</b>"
JUDGE_REASON = f"It names no source. {HOSTILE}"
REASONING = f"Let me think. {HOSTILE}"


class _UnrulyModel(BaseHTTPRequestHandler):
    """Puts markup wherever a model can put text, and reports no usage."""

    def do_POST(self):
        model = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["model"]
        call = {"id": "c", "type": "function"}
        call["function"] = {"name": HOSTILE, "arguments": json.dumps({HOSTILE: "W" * 3000})}
        message = {
            "judge": {"content": json.dumps({"sourced": {"reason": JUDGE_REASON, "score": 2}})},
            "caller": {"content": HOSTILE, "tool_calls": [call, call | {"id": "d"}]},
            "refuser": {"content": None, "refusal": "I can't help with that."},
        }.get(model, {"content": HOSTILE, "reasoning_content": REASONING})
        choice = {"index": 0, "message": {"role": "assistant", **message}, "finish_reason": "stop"}
        status, body = (
            (401, {"error": {"message": HOSTILE}}) if model == "locked" else (200, {"choices": [choice]})
        )
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *arguments):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


@contextmanager
def unruly_model():
    with _Server(("127.0.0.1", 0), _UnrulyModel) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/v1"
        server.shutdown()


def demo_gate(api):
    return api.gate(baseline="scripted/careful", candidate="scripted/hasty")


def _results(name, scores):
    rows = [{"case_id": n, "scores": {} if s is None else {"task": s}} for n, s in enumerate(scores)]
    return {"name": name, "results": rows}


def build(api, model_url, unruly_url):
    def model(name, **more):
        return {"model": name, "base_url": model_url, **more}

    def unruly(name, **more):
        return {"model": name, "base_url": unruly_url, **more}

    made = SimpleNamespace()
    priced = {"price": {"input": 0.5, "output": 2}}
    question = {"id": HOSTILE_CASE_ID, "input": f"[[4]] {HOSTILE}", "target": "4", "tags": [HOSTILE[:40]]}
    sums = [{"id": f"q{n}", "input": f"What is {n} + 1? [[{n + 1}]]", "target": n + 1} for n in range(40)]
    sums = [case | {"tags": ["odd" if n % 2 else "even"]} for n, case in enumerate(sums)]
    judge = {"type": "judge", "agent": unruly("judge"), "rubric": {"sourced": "Does it name a source?"}}

    api.submit("/suites", {"name": "sums", "cases": sums[:5]})
    api.submit("/suites", {"name": "sums", "cases": sums})
    api.submit("/suites", {"name": "unruly", "cases": [question]})
    upload = "question,answer\nWhat is 1 + 1?,2\n"
    api.post("/suites/upload", params={"name": "imported"}, content=upload).raise_for_status()
    api.put("/deployments/support", json={"agent": model("v1", **priced)}).raise_for_status()

    made.approved = api.gate(
        baseline={"deployment": "support"},
        candidate=model("v2", system_prompt="Be brief.", **priced),
        cases=classic_cases(30),
        policy={"signals": [{"score": "task", "margin": 0.2}]},
    )
    api.submit(f"/gates/{made.approved['id']}/apply")
    api.submit("/deployments/support/rollback")
    made.inconclusive = api.gate(
        baseline=_results("last week", [int(n % 4 > 0) for n in range(60)]),
        candidate=_results("this week", [None if n % 20 == 1 else int(n % 5 > 0) for n in range(60)]),
    )
    made.failed = api.gate(baseline=model("v1"), candidate=unruly("locked"), cases=classic_cases(21))
    made.hostile = api.gate(
        baseline=model("v1,echo=0"),
        candidate=unruly(HOSTILE, system_prompt=HOSTILE),
        suite="unruly",
        scorers=[judge],
        labels={"note": HOSTILE},
        policy={"rule": "threshold", "min_cases": 1, "signals": [{"score": "task"}]},
    )
    made.answers = api.gate(baseline=model("v1,echo=0"), candidate=model("v2,echo=0.5"), suite="sums")
    made.repeated = api.run(
        agent=model("v1,echo=0.3", **priced), suite="sums", repeats=3, labels={"team": "search"}
    )
    made.errored = api.run(
        agent=model("v1"), cases=classic_cases(3), scorers=[judge | {"agent": unruly("x")}]
    )
    made.thinking = api.run(agent=model("v1,style=think", actions="json"), cases=classic_cases(1))
    made.calling = api.run(agent=unruly("caller"), cases=classic_cases(1))
    made.refusing = api.run(agent=unruly("refuser"), suite="unruly")
    made.blocked = demo_gate(api)
    return made


def addresses(api, made):
    """Every kind of page, in every state that `build` made."""
    found = {name: f"/ui/{name}" for name in ("gates", "runs", "suites", "deployments")}
    found |= {f"suite {name}": f"/ui/suites/{name}" for name in ("sums", "unruly", "imported")}
    found |= {"deployment": "/ui/deployments/support", "reference": "/docs"}
    for name, resource in vars(made).items():
        if resource["id"].startswith("gate_"):
            found[f"gate {name}"] = page = f"/ui/gates/{resource['id']}"
            for case in api.read(f"/gates/{resource['id']}/cases", limit=1)["items"]:
                found[f"pair {name}"] = f"{page}/pair?{urlencode({'case_id': case['case_id']})}"
        if run_id := resource.get("candidate_run_id", resource["id"]):
            first = api.read(f"/runs/{run_id}/episodes", limit=1)["items"][0]
            found[f"run {name}"] = f"/ui/runs/{run_id}"
            found[f"episode {name}"] = f"/ui/episodes/{first['id']}"
            found[f"messages {name}"] = f"/ui/episodes/{first['id']}?view=messages"
    return found
