import json

import pytest

from sluicegate_worker.models.redaction import declare_secret, worker_secrets

SECRET = "Zq81mVt0pLx7Rw3NcYb5Hd92"
KEY_FILE = json.dumps({"auth_uri": "https://accounts.example.com/o/oauth2", "private_key": SECRET})


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("ANTHROPIC_API_KEY", SECRET),
        ("AWS_BEARER_TOKEN_BEDROCK", SECRET),
        ("GITHUB_TOKEN", f"{SECRET}\n"),
        ("PGPASSWORD", SECRET),
        ("DATABASE_URL", f"postgresql://app:{SECRET}@db/app"),
        ("SLUICEGATE_API_KEYS", f"ci:write:{SECRET},board:read:other"),
        ("VERTEX_CREDENTIALS", KEY_FILE),
    ],
)
def test_a_secret_is_known_by_its_variable(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    assert worker_secrets().json({"said": [f"bad key {SECRET}."]}) == {"said": ["bad key [redacted]."]}


def test_a_variable_of_any_name_can_be_declared(monkeypatch):
    monkeypatch.setenv("SECOND_FLOOR_VLLM", SECRET)
    assert worker_secrets().text(SECRET) == SECRET
    declare_secret(["SECOND_FLOOR_VLLM"])
    assert worker_secrets().text(SECRET) == "[redacted]"


def test_honest_answers_stay_whole(monkeypatch, tmp_path):
    ordinary = {
        "POSTGRES_PASSWORD": "postgres",
        "SORT_KEY": "created_at",
        "MAX_TOKEN": "10000000",
        "GOOGLE_APPLICATION_CREDENTIALS": str(tmp_path),
        "VERTEX_CREDENTIALS": KEY_FILE,
    }
    for name, value in ordinary.items():
        monkeypatch.setenv(name, value)
    answer = (
        f"In postgres, sort 10000000 rows by created_at. See {tmp_path} or https://accounts.example.com/o"
    )
    assert worker_secrets().error(answer) == answer
