"""A webhook's URL is often its password, so a key that only reads sees its host alone."""

from tests.api.fake_models import questions
from tests.production.helpers import KEYS, READ_KEY, WEBHOOK_SECRET, WRITE_KEY, client
from tests.support.cluster import Api, Process


def test_a_read_key_sees_only_a_webhooks_host(tmp_path, recorder, model_server):
    env = {
        "SLUICEGATE_DATA_DIR": str(tmp_path),
        "SLUICEGATE_API_KEYS": KEYS,
        "SLUICEGATE_WEBHOOK_SECRET": WEBHOOK_SECRET,
        "SLUICEGATE_ALLOWED_URLS": f"{recorder.url},{model_server.base_url}",
    }
    url, agent = f"{recorder.url}/hush?sign=hush", {"model": "m", "base_url": model_server.base_url}
    sides, cases = {"baseline": agent, "candidate": agent, "webhook": url}, {"cases": questions(2)}
    with (
        Process("serve", env=env) as server,
        client(server) as writer,
        client(server, READ_KEY) as reader,
        Api(server.url) as browser,
    ):
        browser.post("/ui/sign-in", data={"key": WRITE_KEY})
        run = "/runs/" + writer.run(agent=agent, webhook=url, **cases)["id"]
        gates = ["/gates/" + writer.gate(**sides, **more)["id"] for more in (cases, {"parts": {"a": cases}})]
        paths = ["/runs", "/gates", "/ui/runs", "/ui/gates", f"{run}/export"]
        for path in (run, *gates):
            paths += [path, f"{path}/request", f"/ui{path}"]
            assert writer.read(path)["spec"]["webhook"] == writer.read(f"{path}/request")["webhook"] == url
            assert reader.read(path)["spec"]["webhook"] == recorder.url.removeprefix("http://")
        paths += [f"{gate}/report?format={form}" for gate in gates for form in ("markdown", "junit", "html")]
        paths += [f"/ui/runs/{each['id']}" for each in reader.items("/runs")]
        for caller in (reader, browser):
            assert [path for path in paths if "hush" in caller.get(path).raise_for_status().text] == []
    assert len(recorder.at("/hush")) == 3
