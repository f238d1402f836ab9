"""How many calls the agent in service gets when a deployment gates two checkpoints in a row.

python -m benchmarks.checkpoints
"""

from tempfile import TemporaryDirectory

from tests.api.fake_models import FakeModels, questions, solver
from tests.support.cluster import Api, Process


def main() -> None:
    with (
        TemporaryDirectory() as folder,
        FakeModels() as models,
        Process("serve", env={"SLUICEGATE_DATA_DIR": folder}) as server,
        Api(server.url) as api,
    ):
        serving = models.agent(solver())
        api.put(
            "/deployments/prod", json={"agent": serving, "gate": {"cases": questions(1000)}}
        ).raise_for_status()
        print(
            "| Checkpoint | Verdict | Cases | Baseline calls | On cases read before |\n|---|---|---|---|---|"
        )
        reached: set[str] = set()
        for number, wrong_every in enumerate((1000, 50), 1):
            before = len(models.requests(serving))
            checkpoint = models.agent(solver("no", lambda case, every=wrong_every: case % every == 1))
            gate = api.ended(api.submit("/deployments/prod/gates", {"candidate": checkpoint}))
            asked = [request["messages"][-1]["content"] for request in models.requests(serving)[before:]]
            again = sum(text in reached for text in asked)
            print(f"| {number} | {gate['verdict']} | {gate['cases_used']} | {len(asked)} | {again} |")
            read = {case["case_id"] for case in api.items(f"/gates/{gate['id']}/cases")}
            reached |= {case["input"] for case in questions(1000) if case["id"] in read}


if __name__ == "__main__":
    main()
