"""Plays and scores in the forms of earlier releases, once revision 0003 has converted them."""

import gzip
import json
import sqlite3
from contextlib import closing

import pytest

from tests.releases.record import RELEASES
from tests.support.cluster import Api, Process

ANSWER = {"name": "answer", "arguments": {"text": "5"}, "reward": 0, "done": True, "observation": None}
SAID = [{"role": "assistant", "content": "5"}]
JUDGED = {"scorer": "judge", "version": "1", "settings": {}, "gateable": True}


def as_0_1_0_stored_them(database, run_id):
    """A reply with a late step, one with its step, and none. All missed, and none has a reason."""
    episodes = database.execute("SELECT id FROM episodes WHERE run_id = ? ORDER BY position", [run_id])
    ids = [episode_id for (episode_id,) in episodes.fetchall()[:3]]
    replies = [[(SAID, None), (SAID, [ANSWER])], [(SAID, [ANSWER])], [([], [])]]
    for episode_id, turns in zip(ids, replies, strict=True):
        database.execute(
            """UPDATE episodes SET scores = '{"task": 0}', reasons = NULL WHERE id = ?""", [episode_id]
        )
        database.execute("DELETE FROM turns WHERE episode_id = ? AND kind = 'reply'", [episode_id])
        database.execute(
            "UPDATE turns SET number = 9 WHERE episode_id = ? AND kind = 'outcome'", [episode_id]
        )
        for number, (messages, steps) in enumerate(turns, 1):
            database.execute(
                "INSERT INTO turns (episode_id, number, attempt, kind, messages, steps) "
                "VALUES (?, ?, 1, 'reply', ?, ?)",
                [episode_id, number, json.dumps(messages), None if steps is None else json.dumps(steps)],
            )
    return ids


@pytest.fixture(scope="module")
def upgraded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("old")
    file = folder / "sluicegate.db"
    file.write_bytes(gzip.decompress((RELEASES / "0.2.0" / "sluicegate.db.gz").read_bytes()))
    with closing(sqlite3.connect(file)) as database, database:
        matched = (
            "SELECT id FROM runs WHERE json_extract(score_sources, '$.task.scorer') = 'answer' ORDER BY id"
        )
        model, app, *_ = (run_id for (run_id,) in database.execute(matched).fetchall())
        episode_ids = as_0_1_0_stored_them(database, model)
        judged = (
            "UPDATE runs SET score_sources = json_set(score_sources, '$.judge', json(?)) WHERE id IN (?, ?)"
        )
        database.execute(judged, [json.dumps(JUDGED), model, app])
        swapped = """UPDATE runs SET spec = json_set(spec, '$.agent.app', 'bot') WHERE id = ?"""
        database.execute(swapped, [app])
    with Process("serve", env={"SLUICEGATE_DATA_DIR": str(folder)}) as server, Api(server.url) as api:
        yield api, file, episode_ids, (model, app)


def test_an_answer_stored_without_a_reason_gets_one(upgraded):
    api, _, episode_ids, _ = upgraded
    ends = ['the reply was "5" (match: exact)'] * 2 + ["the agent gave no answer"]
    for episode_id, end in zip(episode_ids, ends, strict=True):
        episode = api.read(f"/episodes/{episode_id}")
        assert episode["reasons"]["task"] == f"expected {json.dumps(episode['case']['target'])}, but {end}"


def test_a_reply_that_was_stored_twice_is_one_and_its_step_holds_no_copy(upgraded):
    api, file, episode_ids, _ = upgraded
    for episode_id in episode_ids[:2]:
        episode = api.read(f"/episodes/{episode_id}")
        assert (len(episode["turns"]), episode["messages"][1:]) == (1, SAID)
        assert [step["action"]["text"] for step in episode["steps"]] == ["5"]
    with closing(sqlite3.connect(file)) as database:
        assert not database.execute("""SELECT 1 FROM turns WHERE steps LIKE '%"text"%'""").fetchall()


def test_only_a_judge_of_a_swapped_app_is_marked_as_another_version(upgraded):
    api, _, _, (model, app) = upgraded
    versions = [api.read(f"/runs/{id_}")["score_sources"]["judge"]["version"] for id_ in (model, app)]
    assert versions == ["1", "0"]
