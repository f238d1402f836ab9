"""The app that `benchmarks.apps` plays. It has the cheapest HTTP client, to take little time itself."""

import json
import os
import time
from http.client import HTTPConnection
from urllib.parse import urlsplit

if imports := os.environ.get("BENCHMARK_IMPORTS"):
    with open(imports, "a") as log:  # noqa: PTH123
        log.write("imported\n")
    time.sleep(2)

BASE = urlsplit(os.environ["OPENAI_BASE_URL"])


def converse(calls: str) -> str:
    connection = HTTPConnection(BASE.netloc)
    messages = [{"role": "user", "content": "[[done]]"}]
    for number in range(int(calls)):
        connection.request(
            "POST", f"{BASE.path}/chat/completions", json.dumps({"model": "m,echo=0", "messages": messages})
        )
        reply = json.load(connection.getresponse())["choices"][0]["message"]
        messages += [reply, {"role": "user", "content": f"Question {number}: {'word ' * 40}[[done]]"}]
    connection.close()
    return "done"
