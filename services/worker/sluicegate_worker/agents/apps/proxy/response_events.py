"""A finished response, as the events that would have streamed it."""

from collections.abc import Callable, Iterator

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
        empty, content_events = _ITEMS[item["type"]]
        yield "output_item.added", {"output_index": index, "item": item | empty | {"status": "in_progress"}}
        yield from content_events(item, {"output_index": index, "item_id": item["id"]})
        yield "output_item.done", {"output_index": index, "item": item}
    yield response["status"], {"response": response}


def _call_events(item: JsonObject, place: JsonObject) -> Iterator[_Event]:
    yield "function_call_arguments.delta", place | {"delta": item["arguments"]}
    yield "function_call_arguments.done", place | {"name": item["name"], "arguments": item["arguments"]}


def _reasoning_events(item: JsonObject, item_place: JsonObject) -> Iterator[_Event]:
    for index, part in enumerate(item["summary"]):
        place = item_place | {"summary_index": index}
        yield "reasoning_summary_part.added", place | {"part": part | {"text": ""}}
        yield "reasoning_summary_text.delta", place | {"delta": part["text"]}
        yield "reasoning_summary_text.done", place | {"text": part["text"]}
        yield "reasoning_summary_part.done", place | {"part": part}
    for index, part in enumerate(item.get("content") or ()):
        place = item_place | {"content_index": index}
        yield "reasoning_text.delta", place | {"delta": part["text"]}
        yield "reasoning_text.done", place | {"text": part["text"]}


def _message_events(item: JsonObject, item_place: JsonObject) -> Iterator[_Event]:
    [part], place = item["content"], item_place | {"content_index": 0}
    kind = part["type"]
    field = "text" if kind == "output_text" else "refusal"
    yield "content_part.added", place | {"part": part | {field: ""}}
    yield f"{kind}.delta", place | {"delta": part[field], "logprobs": []}
    yield f"{kind}.done", place | {field: part[field], "logprobs": []}
    yield "content_part.done", place | {"part": part}


# For each type of item: what is empty when it is announced, and the events that fill it.
_ITEMS: dict[str, tuple[JsonObject, Callable[[JsonObject, JsonObject], Iterator[_Event]]]] = {
    "function_call": ({"arguments": ""}, _call_events),
    "reasoning": ({"summary": [], "content": []}, _reasoning_events),
    "message": ({"content": []}, _message_events),
}
