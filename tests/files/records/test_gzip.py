import gzip
import io
import json
import random
import tarfile
import tracemalloc

import pytest

from sluicegate.core.errors import InvalidInput
from sluicegate.files import limits
from sluicegate.files.cases import read_cases
from sluicegate.files.results import read_results
from tests.files.helpers import FIELD, load, refusal, workbook


def audit_log(pipelines):
    noise = random.Random(0)
    entries = (
        {"pipeline_id": f"p{number}"} | entry
        for number in range(pipelines)
        for entry in (
            {"stage_id": "s", "input": noise.randbytes(50).hex()},
            {"is_complete": True, "verdict": "PASS"},
        )
    )
    return "\n".join(map(json.dumps, entries)).encode()


@pytest.mark.parametrize(
    "data",
    ["input,target\né,b\n".encode("utf-16"), b"- input: a\n", workbook(S=[["input"], ["a"]]), audit_log(20)],
    ids=["csv", "yaml", "xlsx", "audit"],
)
def test_packed_cases_read_as_unpacked(data):
    assert load(gzip.compress(data[:9]) + gzip.compress(data[9:])) == load(data)


def test_packed_results_read_as_unpacked(tmp_path):
    plain = FIELD / "lmeval_hash_baseline.jsonl"
    (tmp_path / "r").write_bytes(gzip.compress(plain.read_bytes()))
    assert read_results(tmp_path / "r") == read_results(plain)


def test_damage_and_archives_are_refused():
    packed = gzip.compress(audit_log(30))
    assert "damaged or cut off" in refusal(packed[:-20])
    assert "damaged or cut off" in refusal(packed[:-8] + bytes(8))
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz") as tar:
        tar.addfile(tarfile.TarInfo("cases.csv"))
    assert "tar archive" in refusal(archive.getvalue())


@pytest.mark.parametrize("reader", [read_cases, read_results])
def test_a_bomb_is_refused_without_being_held(tmp_path, reader):
    (tmp_path / "bomb").write_bytes(gzip.compress(audit_log(1)) + gzip.compress(b"\n" * 8 * limits.MIB) * 500)
    tracemalloc.start()
    try:
        with pytest.raises(InvalidInput, match="unpacks to more than the limit of 128 MiB"):
            reader(tmp_path / "bomb")
        assert tracemalloc.get_traced_memory()[1] < 16 * limits.MIB
    finally:
        tracemalloc.stop()


def test_only_a_local_log_may_unpack_to_more_than_an_upload(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_UPLOAD_BYTES", 1000)
    (tmp_path / "log").write_bytes(packed := gzip.compress(audit_log(50)))
    assert read_cases(tmp_path / "log").report.kept == 50
    assert "unpacks to more than the limit" in refusal(packed)
