"""The manual's generated tables say what the code says."""

from typing import Literal

import pytest
from pydantic import Field

from docs.generate.pages import fields_without_a_row, filled, manual
from docs.generate.table import BadBlock
from sluicegate.core.values import Spec


class Lid(Spec):
    colour: Literal["red", "blue"] | None = None
    """Either `red|blue`, on
    two lines."""


class Jar(Spec):
    litres: float = Field(default=0.5, gt=0, le=1000)
    """What it holds."""
    lid: Lid
    """What closes it."""
    labels: list[str] = Field(default_factory=list, alias="tags", description="What it says.")
    age: int = 0


def block(source, table=""):
    return f"Before.\n\n<!-- generated: {source} -->\n{table}<!-- end generated -->\n\nAfter.\n"


@pytest.mark.parametrize("page", manual(), ids=lambda page: page.name)
def test_tables_are_up_to_date(page):
    text = page.read_text(encoding="utf-8")
    assert text == filled(text), "run `make docs`"


def test_every_field_that_users_write_has_a_row():
    assert fields_without_a_row(page.read_text(encoding="utf-8") for page in manual()) == []


def test_a_stale_table_is_replaced_and_the_rest_is_kept(monkeypatch):
    monkeypatch.setattr("docs.generate.fields.written_models", lambda: {"Jar": Jar})
    source = "fields Jar without=age expand=lid"
    assert filled(block(source, "| stale |\n")) == block(
        source,
        "| Field | Takes | Default | Meaning |\n"
        "|---|---|---|---|\n"
        "| `lid` | object | required | What closes it. |\n"
        "| `lid.colour` | `red` or `blue` |  | Either `red\\|blue`, on two lines. |\n"
        "| `litres` | number (above 0, at most 1,000) | `0.5` | What it holds. |\n"
        "| `tags` | list of texts |  | What it says. |\n",
    )


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (block("fields Jar"), "Jar.age has no description"),
        (block("fields Jug"), "unknown model 'Jug'"),
        (block("fields Jar only=lids"), "there is no 'lids'"),
        (block("fields Jar onyl=lid"), "onyl"),
        (block("feilds Jar"), "there is no 'feilds'"),
        (block("fields Jar only=lid", "A sentence that would be lost.\n"), "only its table"),
        ("<!-- generated: fields Jar only=lid -->\n", "only its table"),
    ],
)
def test_a_wrong_block_is_refused(monkeypatch, text, problem):
    monkeypatch.setattr("docs.generate.fields.written_models", lambda: {"Jar": Jar})
    with pytest.raises(BadBlock, match=problem):
        filled(text)


def test_a_field_is_missed_however_deep_it_lies():
    missing = set(fields_without_a_row([block("fields Agent without=via")]))
    in_requests = {"Agent.via", "Price.input", "Signal.margin", "PathSpec.ordered", "PruneSpec.dry_run"}
    assert in_requests | {"Endpoint.prices", "Check.exact", "Result.error", "Settings.log_level"} <= missing
    assert not {"Agent.model", "AppIdentity.files"} & missing
