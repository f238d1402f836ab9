from typing import Annotated, Any

from typer import Argument

from sluicegate.core.errors import InvalidInput
from sluicegate.core.values import JsonObject
from sluicegate_cli.commands.gate import decide
from sluicegate_cli.commands.run import play
from sluicegate_cli.following import Warnings
from sluicegate_cli.output.exits import Exit
from sluicegate_cli.parsing.options import flag, json_or_text, text_pairs, with_groups
from sluicegate_cli.requests import flags
from sluicegate_cli.session import connect
from sluicegate_cli.shipping.after_verdict import AfterVerdict, ModelFile

_TEXT_FIELDS = ("model", "suite", "system_prompt")
"""A model may be called `4`, and a prompt may be JSON."""


@with_groups
def redo(
    work_id: Annotated[str, Argument(metavar="ID", help="The id of a run or a gate.")],
    *,
    changes: Annotated[
        list[str] | None,
        flag("Changes", "PATH=VALUE", "Such as `candidate.api_key_env=MY_KEY`. Repeatable.", "--set"),
    ] = None,
    as_json: flags.JsonResult = False,
    after_verdict: AfterVerdict,
    model_file: ModelFile,
) -> Exit:
    """Start a new run or gate with an earlier one's cases and settings. Exits as `run` or `gate` does.

    It is for what a retry can't change, such as a model's name, and plays everything afresh.
    """
    with connect() as session:
        client = session.client
        if work_id.startswith("gate_"):
            body = _changed(client.get_gate_request(work_id), changes)
            candidate = body["candidate"] if isinstance(body["candidate"], dict) else {}
            after_verdict.check(
                model_file,
                from_deployment=isinstance(body["baseline"], dict) and "deployment" in body["baseline"],
                names_an_agent="logged" not in candidate,
                is_bare_app="app" in candidate and "model" not in candidate,
            )
            ended = decide(session, body, lambda: client.create_gate(body), Warnings(), as_json=as_json)
            return after_verdict.conclude(session, ended, model_file, as_json=as_json)
        if after_verdict != AfterVerdict() or model_file != ModelFile():
            raise InvalidInput("reports and shipping are for a gate, not a run")
        source = client.get_run(work_id).source_run_id
        body = _changed(client.get_run_request(work_id), changes)
        return play(
            session,
            lambda: client.rescore_run(source, body) if source else client.create_run(body),
            Warnings(),
            as_json=as_json,
        )


def _keys(path: str, body: JsonObject) -> list[str]:
    """A part's name may hold dots."""
    for part in sorted(body.get("parts") or (), key=len, reverse=True):
        if path.startswith(prefix := f"parts.{part}."):
            return ["parts", part, *path.removeprefix(prefix).split(".")]
    return path.split(".")


def _changed(body: JsonObject, changes: list[str] | None) -> JsonObject:
    for path, text in text_pairs(changes, "--set").items():
        *outer, name = _keys(path, body)
        holder: Any = body
        for depth, key in enumerate(outer, 1):
            if isinstance(holder, list):
                holder = holder[int(key)] if key.isdecimal() and int(key) < len(holder) else None
            else:
                holder = holder.setdefault(key, {})
            if not isinstance(holder, dict if depth == len(outer) else dict | list):
                raise InvalidInput(f"the request has no object at {'.'.join(outer[:depth])}", field="--set")
        if name == "model" and holder.get(name) != text:
            holder.pop("price", None)  # It was the other model's.
        if name == "suite":
            holder.pop("cases", None)
        holder[name] = text if name in _TEXT_FIELDS else json_or_text(text)
    return body
