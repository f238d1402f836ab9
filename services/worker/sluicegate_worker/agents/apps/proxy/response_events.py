"""A finished response, as the events that would have streamed it."""

from collections.abc import Iterator

from sluicegate.core.values import JsonObject

_Event = tuple[str, JsonObject]


def events_of(response: JsonObject) -> Iterator[JsonObject]:
    for number, (name, fields) in enumerate(_events(response)):
        yield {"type": f"response.{name}", "sequence_number": number, **fields}


def _events(response: JsonObject) -> Iterator[_Event]:
    begun: JsonObject = response | {
        "status": "in_progress",
        "output": [],
        "usage": None,
        "incomplete_details": None,
    }
    yield "created", {"response": begun}
    yield "in_progress", {"response": begun}
    for index, item in enumerate(response["output"]):
        is_call, place = item["type"] == "function_call", {"output_index": index, "item_id": item["id"]}
        empty: JsonObject = {"arguments": ""} if is_call else {"content": []}
        yield "output_item.added", {"output_index": index, "item": item | empty | {"status": "in_progress"}}
        if is_call:
            yield "function_call_arguments.delta", place | {"delta": item["arguments"]}
            yield (
                "function_call_arguments.done",
                place | {"name": item["name"], "arguments": item["arguments"]},
            )
        else:
            yield from _part_events(item["content"][0], place | {"content_index": 0})
        yield "output_item.done", {"output_index": index, "item": item}
    yield response["status"], {"response": response}


def _part_events(part: JsonObject, place: JsonObject) -> Iterator[_Event]:
    kind = part["type"]
    field = "text" if kind == "output_text" else "refusal"
    yield "content_part.added", place | {"part": part | {field: ""}}
    yield f"{kind}.delta", place | {"delta": part[field], "logprobs": []}
    yield f"{kind}.done", place | {field: part[field], "logprobs": []}
    yield "content_part.done", place | {"part": part}
