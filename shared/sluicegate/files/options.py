"""How to import a case file, and what came of it."""

from typing import Literal, Self

from pydantic import BaseModel, Field, field_validator, model_validator

from sluicegate.core.values import Spec
from sluicegate.files.limits import MAX_CASES

Format = Literal["csv", "tsv", "xlsx", "json", "jsonl", "yaml", "audit"]


class ImportOptions(Spec):
    """Most files need none of these."""

    format: Literal["auto", Format] = "auto"
    """`auto` goes by the content. `xlsx` stands for every kind of workbook."""
    input_column: str | None = None
    """The column with each case's input. Left out, it is found by its name."""
    target_column: str | None = None
    """The column with the expected answer. Left out, it is found by its name."""
    id_column: str | None = None
    """The column with each case's id. Left out, it is found by its name."""
    logged: bool = False
    """Keep each chat's last assistant message as `metadata.logged`, and not as the target."""
    logged_column: str | None = None
    """The column with the reply that the system gave, which becomes `metadata.logged`."""
    model: str | None = None
    """The model whose replies to keep, from a log that has several. `FILE#model=NAME` says the same."""
    columns: list[str] | None = None
    """The header, for a table that has none. An item may list several names, with commas."""
    sheet: str | None = None
    """The sheet to read, where several hold cases."""
    encoding: str | None = None
    """Such as cp1251, for text that isn't Unicode."""
    min_cases: int | None = Field(default=None, ge=1, le=MAX_CASES)
    """Fewer is an error. Left out: 20 for an audit log, else 1."""
    max_cases: int | None = Field(default=None, ge=1, le=MAX_CASES)
    """More are sampled down to this. Left out: 200 for an audit log, else all."""
    seed: int = 0
    """Picks the sample."""
    all_verdicts: bool = False
    """Audit logs: also keep rejections that completed cleanly."""
    passing_verdicts: list[str] = Field(default=["PASS", "APPROVE", "COMPLETE"])
    """Audit logs: the verdicts that pass, in any letter case. An item may list several, with commas."""

    @field_validator("passing_verdicts")
    @classmethod
    def _split_verdicts(cls, items: list[str]) -> list[str]:
        verdicts = [part.strip() for item in items for part in item.split(",") if part.strip()]
        if not verdicts:
            raise ValueError("name at least one verdict")
        return verdicts

    @field_validator("columns")
    @classmethod
    def _split_columns(cls, items: list[str] | None) -> list[str] | None:
        if items is None:
            return None
        names = [part.strip() for item in items for part in item.split(",")]
        if not any(names):
            raise ValueError("name at least one column")
        return names

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        try:
            if name is not None:
                b"text".decode(name, "replace")
        except (LookupError, ValueError):
            raise ValueError(f"unknown encoding {name!r}; use a name such as utf-8 or cp1252") from None
        return name

    @model_validator(mode="after")
    def _bounds_in_order(self) -> Self:
        if self.min_cases and self.max_cases and self.min_cases > self.max_cases:
            raise ValueError(f"min_cases ({self.min_cases}) is above max_cases ({self.max_cases})")
        return self


class ImportReport(BaseModel, use_attribute_docstrings=True):
    """What an import kept, what it left out, and what its user should check."""

    format: Literal[Format, "parquet", "log"]
    """What the file was read as. `log` is a log of chats, requests or spans."""
    columns: dict[str, str] = Field(default_factory=dict)
    """The file's column for each of `id`, `input`, `target` and `logged` that it has."""
    kept: int = 0
    """How many cases were kept."""
    skipped: dict[str, int] = Field(default_factory=dict)
    """Counts by cause."""
    warnings: list[str] = Field(default_factory=list)
    """What to check, such as a guessed encoding."""

    def skip(self, cause: str, count: int = 1) -> None:
        if count:
            self.skipped[cause] = self.skipped.get(cause, 0) + count
