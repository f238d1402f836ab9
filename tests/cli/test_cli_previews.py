"""What an import shows of the cases that it read."""

import json


def test_a_conversation_is_shown_by_its_last_message(cli, tmp_path):
    chat = [{"role": "system", "content": "Be kind."}, {"role": "user", "content": "Capital of Peru?"}]
    (tmp_path / "chats.jsonl").write_text(json.dumps({"input": chat, "target": "Lima"}) + "\n")
    shown = cli("suites", "import", "chats.jsonl", "--name", "previewed").out
    assert "user: Capital of Peru?" in shown and '"role"' not in shown
