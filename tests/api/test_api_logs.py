from tests.files.helpers import FIELD, PEERS


def test_an_uploaded_log_becomes_a_suite(api):
    spans = (PEERS / "openinference_baseline.otlp.json").read_bytes()
    made = api.post("/suites/upload", params={"name": "spans", "model": "baseline"}, content=spans).json()
    assert (made["case_count"], made["report"]["format"]) == (3, "log")
    chats = (FIELD / "chat_last_assistant.jsonl").read_bytes()
    assert (
        api.post("/suites/upload", params={"name": "chats", "logged": True}, content=chats).status_code == 201
    )
    first, *_ = api.items("/suites/chats/cases")
    assert (first["target"], first["metadata"]) == (None, {"logged": {"reply": "Canberra"}})
