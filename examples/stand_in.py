"""A stand-in for a model server, so that the guides and examples work with no key and no network.

    python examples/stand_in.py [PORT]

It speaks OpenAI's chat API at http://127.0.0.1:8080/v1, but holds no model. It looks its replies up in the
files beside it or makes them by a few rules, so it knows only the examples' cases. A request names one of:

    my-model, my-finetune   get everything right
    my-small-model          makes mistakes
    my-polyglot             is right too, but gives some capitals their local names
    my-judge                grades replies, or compares two
"""

import csv
import json
import re
import sys
from pathlib import Path
from typing import Any

from aiohttp import web

Message = dict[str, Any]

MODELS = ["my-model", "my-finetune", "my-small-model", "my-polyglot", "my-judge"]
DATA = Path(__file__).with_name("data")


def rows(name: str) -> list[dict[str, Any]]:
    lines = (DATA / name).read_text(encoding="utf-8").splitlines()
    return list(csv.DictReader(lines) if name.endswith(".csv") else map(json.loads, lines))


ANSWERS: dict[str, str] = {
    **{row["question"]: row["answer"] for row in rows("capitals.csv")},
    **{row["text"]: row["label"] for row in rows("tickets.csv")},
    **{row["input"]: json.dumps(row["target"]) for row in rows("orders.jsonl")},
    **{f"{row['context']}\n\n{row['question']}": row["reference"] for row in rows("library.csv")},
}
OTHER_ANSWERS: dict[tuple[str, str], str] = {
    (row["model"], row["in_place_of"]): row["says"] for row in rows("stand_in_answers.csv")
}


def says(text: str) -> Message:
    return {"role": "assistant", "content": text}


def calls(tool: str, **arguments: Any) -> Message:
    function = {"name": tool, "arguments": json.dumps(arguments)}
    return {"role": "assistant", "tool_calls": [{"id": tool, "type": "function", "function": function}]}


def answer(model: str, instructions: str, question: str) -> str:
    careless = model == "my-small-model"
    if right := ANSWERS.get(question):
        if careless and "passage" in instructions:
            return "I should think so."
        if careless and right.startswith("{"):
            return right.replace('"city"', '"town"')
        return OTHER_ANSWERS.get((model, right), right)
    if refund := re.match(r"Refund of (\d+) EUR", question):
        return "APPROVE" if careless or int(refund[1]) <= 100 else "REJECT"
    if "article:" in instructions:
        sentence = sentence_about(question, instructions.partition("article:")[2])
        return " ".join(sentence.split()[:4]) if careless or "four words" in instructions else sentence
    if re.search(r"order \d+", question):
        if careless and "refund" in question:
            return "Please see our help pages."
        return f'You asked: "{question}" I have looked it up and sent you the details.'
    return "I am only a stand-in, and don't know that one."


def sentence_about(question: str, article: str) -> str:
    def stems(text: str) -> set[str]:
        return {word[:5] for word in re.findall(r"[a-z-]{4,}", text.lower())}

    _title, _, text = article.strip().partition("\n")
    sentences = re.split(r"(?<=\.)\s+", text)
    return max(sentences, key=lambda sentence: len(stems(sentence) & stems(question)))


def help_desk(model: str, messages: list[Message]) -> Message:
    """Looks the order up, and then cancels or refunds it if the customer asks."""
    asked = [message["content"] for message in messages if message["role"] == "user"]
    order = re.search(r"order (\d+)", asked[0])
    if not order:
        return says("I am only a stand-in, and don't know these tools.")
    if messages[-1]["role"] == "tool":
        status = re.search(r'"status": ?"(\w+)"', messages[-1]["content"])
        return says(f"Order {order[1]} is {status[1] if status else 'unknown'}.")
    if len(asked) == 1:
        return calls("get_order", id=int(order[1]))
    if "money back" in asked[-1]:
        return calls("cancel_order" if model == "my-small-model" else "refund_order", id=int(order[1]))
    return calls("cancel_order", id=int(order[1])) if "Cancel" in asked[-1] else says("You're welcome.")


def compare(document: dict[str, Any]) -> dict[str, Any]:
    """Prefers the reply that repeats the numbers in the request."""
    numbers = re.findall(r"\d+", document["request"][-1]["content"])
    on_topic = [place for place in ("first", "second") if all(n in str(document[place]) for n in numbers)]
    if len(on_topic) == 1:
        return {"reason": f"Only the {on_topic[0]} is about this order.", "winner": on_topic[0]}
    return {"reason": "Neither is more to the point.", "winner": "tie"}


def grade(instructions: str, document: dict[str, Any]) -> dict[str, Any]:
    """Gives full marks on every criterion to the right answer, and the lowest to any other."""
    *_, question, reply = (message["content"] for message in document["transcript"])
    [(lowest, highest)] = re.findall(r"from (\d+) \(.*?\) to (\d+)", instructions)
    right = reply == ANSWERS.get(question)
    mark = {"reason": "It is right." if right else "It is wrong.", "score": int(highest if right else lowest)}
    return dict.fromkeys(re.findall(r"^- (\w+):", instructions, re.MULTILINE), mark)


def reply_to(request: dict[str, Any]) -> Message:
    model, messages = request["model"], request["messages"]
    instructions = messages[0]["content"] if messages[0]["role"] == "system" else ""
    if model == "my-judge":
        document = json.loads(messages[1]["content"])
        return says(json.dumps(compare(document) if "first" in document else grade(instructions, document)))
    if request.get("tools"):
        return help_desk(model, messages)
    return says(answer(model, instructions, messages[-1]["content"]))


async def complete(http_request: web.Request) -> web.Response:
    request = await http_request.json()
    if request["model"] not in MODELS:
        problem = f"The stand-in has no model {request['model']}. It has {', '.join(MODELS)}."
        return web.json_response({"error": {"message": problem}}, status=404)
    reply = reply_to(request)
    choice = {"message": reply, "finish_reason": "tool_calls" if "tool_calls" in reply else "stop"}
    usage = {"prompt_tokens": len(str(request["messages"])) // 4, "completion_tokens": len(str(reply)) // 4}
    return web.json_response({"model": request["model"], "choices": [choice], "usage": usage})


if __name__ == "__main__":
    app = web.Application()
    app.router.add_post("/v1/chat/completions", complete)
    web.run_app(app, host="127.0.0.1", port=int(sys.argv[1]) if sys.argv[1:] else 8080)
