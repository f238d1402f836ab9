"""Reads an input that a file splits up: an instruction beside its text, or a list of the user's turns."""

from typing import Any

from sluicegate.core.errors import InvalidInput
from sluicegate.core.text.json_text import as_text
from sluicegate.core.text.list_text import spelled_list
from sluicegate.core.text.sql_text import is_query
from sluicegate.files.options import ImportOptions
from sluicegate.files.records.columns import INPUT_NAMES, TURN_NAMES, flat, key_of, plain
from sluicegate.files.records.json_text import checked
from sluicegate.files.records.reader import Records
from sluicegate.files.records.source import shown

# Not `text` or `prompt`, where datasets keep the whole example, at times with its answer.
_INSTRUCTED_NAMES = ("input", "inputs", "input_text", "user_input", "question", "query", "problem")
_INPUT_NAMES = flat(INPUT_NAMES)
_EITHER_SPEAKER_NAMES = ("messages", "conversation", "conversations", "dialog", "dialogue", "chat")


def join_instruction(records: Records, options: ImportOptions) -> None:
    """Make one input of an `instruction` and the text that it is about, as Alpaca's files have them."""
    by_name = {plain(column): column for column in records.columns}
    taken = {plain(name or "") for name in (options.target_column, options.logged_column, options.id_column)}
    texts = [name for name in _INSTRUCTED_NAMES if name in by_name and name not in taken]
    if "instruction" not in by_name.keys() - taken or len(texts) != 1:
        return
    names = ("instruction", texts[0])
    kept = plain(options.input_column or "instruction")
    parts = [[record.get(key_of(record, name)) for name in names] for _, record in records.rows]
    if kept not in names or any(isinstance(part, list) for pair in parts for part in pair):
        return
    other = names[1] if kept == names[0] else names[0]
    for (_, record), pair in zip(records.rows, parts, strict=True):
        if (key := key_of(record, other)) in record:
            record[f"metadata.{key}"] = record.pop(key)
        record[key_of(record, by_name[kept])] = "\n\n".join(as_text(p) for p in pair if p not in (None, ""))
    records.report.warnings.append(
        f"Each input is its {shown(by_name[names[0]])}, a blank line and its {shown(by_name[names[1]])}. "
        "To send only one, name the other metadata.NAME."
    )


def split_turns(records: Records) -> None:
    """Make a first message and `follow_ups` of a list of the user's turns, as MT-Bench has them."""
    column, target = (records.report.columns.get(role, "") for role in ("input", "target"))
    name = plain(column.rpartition(".")[2])
    if name not in (*TURN_NAMES, *_EITHER_SPEAKER_NAMES):
        return
    with_references = 0
    for place, record in records.rows:
        key = key_of(record, column)
        if not (turns := _turns(record.get(key), is_cell=records.from_table)):
            continue
        if name in _EITHER_SPEAKER_NAMES and len(turns) > 1:
            raise InvalidInput(
                f"{place}: {shown(column)} lists texts without saying who speaks; give each a role and "
                "content, or if all are the user's, name the column turns"
            )
        if record.get(key_of(record, "follow_ups")):
            raise InvalidInput(f"{place}: both {shown(column)} and follow_ups list the turns; keep one")
        record[key], *follow_ups = turns
        if not follow_ups:
            continue
        record[key_of(record, "follow_ups")] = follow_ups
        references = record.get(key_of(record, target))
        if records.from_table and isinstance(references, str):
            references = spelled_list(references)
        if isinstance(references, list) and len(references) == len(turns):
            record["metadata.turn_references"] = references
            record[key_of(record, target)] = None if references[-1] == "" else references[-1]
            with_references += 1
    if with_references:
        records.report.warnings.append(
            f"Cases whose {shown(target)} has an item for each turn: {with_references:,}. "
            "The last is the target, since a conversation is scored by its last reply."
        )


def _turns(value: Any, *, is_cell: bool) -> list[str] | None:
    if is_cell and isinstance(value, str):
        value = checked(spelled_list(value))
    if not isinstance(value, list):
        return None
    texts = [
        item["content"] if isinstance(item, dict) and item.keys() == {"content"} else item for item in value
    ]
    return texts if all(isinstance(text, str) for text in texts) else None


def warn_of_unsent(records: Records) -> None:
    """Of a second column that looks like part of the prompt, and that the input doesn't hold."""
    chosen = records.report.columns
    rivals = [c for c in records.columns if plain(c) in _INPUT_NAMES and c not in chosen.values()]
    for column in rivals if "input" in chosen else ():
        for place, record in records.rows:
            asked, other = record.get(key_of(record, chosen["input"])), record.get(column)
            if (
                isinstance(asked, str)
                and isinstance(other, str)
                and other not in asked
                and asked not in other
                and not is_query(other)  # Spider's `query` is the answer.
            ):
                records.report.warnings.append(
                    f"The input is {shown(chosen['input'])}, and {shown(column)} ({place}) isn't sent. "
                    f"If the model needs both, name it in a template, as {{metadata.{column}}}."
                )
                break
