"""The two promises: programs written against a release keep working, and what it stored still opens."""

import copy
import gzip
import json

import pytest

from tests.releases.documented import promised_names
from tests.releases.record import CAREFUL, RELEASES
from tests.releases.surface import broken_by, program_facts
from tests.support.cluster import Api, Process


@pytest.fixture(scope="module", params=sorted(RELEASES.iterdir()), ids=lambda folder: folder.name)
def release(request):
    return request.param


@pytest.fixture
def api(release, tmp_path):
    """Today's server, on a copy of that release's database."""
    (tmp_path / "sluicegate.db").write_bytes(gzip.decompress((release / "sluicegate.db.gz").read_bytes()))
    with Process("serve", env={"SLUICEGATE_DATA_DIR": str(tmp_path)}) as server, Api(server.url) as client:
        yield client


def as_in(old, new):
    """`new` without the fields that were added since `old`."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {name: as_in(old[name], new[name]) for name in old if name in new}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [as_in(*pair) for pair in zip(old, new, strict=True)]
    return new


def test_its_documented_names_arguments_flags_and_settings_remain(release):
    assert promised_names(release) - program_facts() == set()


def test_its_routes_remain_and_its_data_reads_the_same(release, api):
    assert broken_by(api.read("/openapi.json"), json.loads((release / "openapi.json").read_text())) == []
    for path, reply in json.loads(gzip.decompress((release / "replies.json.gz").read_bytes())).items():
        assert as_in(reply, api.read(path)) == reply, path


def test_its_runs_can_be_finished_compared_and_scored_again(api):
    [cancelled] = api.items("/runs", status="cancelled")
    assert api.ended(api.submit(f"/runs/{cancelled['id']}/retry"))["scores"]["task"]["mean"] == 1
    run = list(api.items("/runs", label="team=search"))[-1]
    gate = api.gate(
        baseline={"run": run["id"]}, candidate=CAREFUL, policy={"rule": "threshold", "min_cases": 3}
    )
    assert (gate["verdict"], gate["episodes_played"]) == ("approve", 6)
    scorers = [{"type": "path", "forbidden": ["submit"]}]
    assert (
        api.ended(api.submit(f"/runs/{run['id']}/rescore", {"scorers": scorers}))["scores"]["path"]["mean"]
        == 0
    )


@pytest.mark.parametrize(
    ("change", "found"),
    [
        (lambda schemas: schemas["Gate"]["properties"].pop("verdict"), "verdict"),
        (lambda schemas: schemas["RunSpec"]["required"].append("repeats"), "repeats is required"),
        (lambda schemas: schemas["Counts"]["properties"].update(total={"type": "string"}), "total: string"),
        (lambda schemas: schemas["Run"]["properties"].update(colour={"type": "string"}), None),
    ],
)
def test_the_comparison_tells_a_break_from_an_addition(release, change, found):
    old = json.loads((release / "openapi.json").read_text())
    new = copy.deepcopy(old)
    change(new["components"]["schemas"])
    breaks = broken_by(new, old)
    assert any(found in each for each in breaks) if found else breaks == []
