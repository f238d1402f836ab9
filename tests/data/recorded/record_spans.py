"""Records the spans in this folder, by calling a mock of OpenAI through real instrumentation.

README.md has the command for each file, and the packages that it needs.
"""

import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import count
from pathlib import Path

NUMBERS = count(1)
SCHEMA = {"type": "object", "properties": {"town": {"type": "string"}}, "required": ["town"]}
WEATHER = {"name": "weather", "description": "Today's weather.", "parameters": SCHEMA}
TOWNS = {"call_1": '{"town":"Oslo"}', "call_2": '{"town":"Rome"}'}
SKIES = {"call_1": "Sleet", "call_2": "Sun"}


def text_for(body):
    """None where the model calls its tool."""
    asked = json.dumps(body)
    return "Go to Rome." if "Sleet" in asked else None if body.get("tools") else "Until ten."


def response(body):
    number = next(NUMBERS)
    summary = [{"type": "summary_text", "text": "Thinking it over."}]
    output = [{"type": "reasoning", "id": f"rs_{number}", "summary": summary}]
    if text := text_for(body):
        content = [{"type": "output_text", "text": text, "annotations": []}]
        output.append({"type": "message", "id": f"msg_{number}", "role": "assistant", "content": content})
    else:
        output += [
            {"type": "function_call", "id": f"fc_{key}", "call_id": key, "name": "weather", "arguments": town}
            for key, town in TOWNS.items()
        ]
    usage = {"input_tokens": 100, "output_tokens": 30, "total_tokens": 130}
    usage |= {
        "input_tokens_details": {"cached_tokens": 64},
        "output_tokens_details": {"reasoning_tokens": 20},
    }
    echoed = {key: body.get(key) for key in ("model", "instructions", "previous_response_id")}
    head = {"id": f"resp_{number}", "object": "response", "created_at": 1, "status": "completed"}
    return head | echoed | {"output": output, "usage": usage, "tools": body.get("tools", [])}


def completion(body):
    message = {"role": "assistant", "content": text_for(body)}
    if not message["content"]:
        message["tool_calls"] = [
            {"id": key, "type": "function", "function": {"name": "weather", "arguments": town}}
            for key, town in TOWNS.items()
        ]
    usage = {"prompt_tokens": 100, "completion_tokens": 30, "total_tokens": 130}
    usage |= {
        "prompt_tokens_details": {"cached_tokens": 64},
        "completion_tokens_details": {"reasoning_tokens": 20},
    }
    choice = {"index": 0, "message": message, "finish_reason": "stop" if message["content"] else "tool_calls"}
    head = {"id": f"chat_{next(NUMBERS)}", "object": "chat.completion", "created": 1, "model": body["model"]}
    return head | {"choices": [choice], "usage": usage}


class Mock(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        reply = json.dumps((response if self.path.endswith("responses") else completion)(body)).encode()
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)


def call_responses(client):
    def ask(given, **more):
        return client.responses.create(model="m", instructions="Be brief.", input=given, **more)

    tools = [{"type": "function", **WEATHER}]
    results = [{"type": "function_call_output", "call_id": key, "output": sky} for key, sky in SKIES.items()]
    ask("Are you open?")
    ask("Is it dry in Oslo and Rome?", tools=tools)
    first = ask("Oslo or Rome?", tools=tools)
    ask(results, tools=tools, previous_response_id=first.id)
    history = [{"role": "user", "content": "Where is it warmer?"}]
    history += [item.model_dump(exclude_none=True) for item in ask(history, tools=tools).output]
    ask(history + results, tools=tools)
    ask("And on Sundays?", previous_response_id="resp_of_last_week")


def call_chat(client):
    def ask(messages, **more):
        system = {"role": "system", "content": "Be brief."}
        return client.chat.completions.create(model="m", messages=[system, *messages], **more).choices[0]

    tools = [{"type": "function", "function": WEATHER}]
    ask([{"role": "user", "content": "Are you open?"}])
    history = [{"role": "user", "content": "Oslo or Rome?"}]
    history.append(ask(history, tools=tools).message.model_dump(exclude_none=True))
    history += [{"role": "tool", "tool_call_id": key, "content": sky} for key, sky in SKIES.items()]
    ask(history, tools=tools)


def record(instrumentation, calls, url):
    from openai import OpenAI
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor

    if instrumentation == "openinference":
        from openinference.instrumentation.openai import OpenAIInstrumentor
    else:
        from opentelemetry.instrumentation.openai import OpenAIInstrumentor

    provider = TracerProvider(resource=Resource({}))
    exporter = ConsoleSpanExporter(formatter=lambda span: span.to_json(indent=None) + "\n")
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    OpenAIInstrumentor().instrument(tracer_provider=provider)
    {"responses": call_responses, "chat": call_chat}[calls](OpenAI(base_url=url, api_key="none"))


def main(instrumentation, calls="chat"):
    server = HTTPServer(("127.0.0.1", 0), Mock)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}/v1"
    if instrumentation == "ai-sdk":
        script = Path(__file__).with_name("ai_sdk.mjs").read_text()
        subprocess.run(["node", "--input-type=module", "-e", script, url], check=True)
    else:
        record(instrumentation, calls, url)


if __name__ == "__main__":
    main(*sys.argv[1:])
