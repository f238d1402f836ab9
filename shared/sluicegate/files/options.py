"""How to import a case file, and what came of it."""

from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from sluicegate.core.described import Described
from sluicegate.core.values import JsonObject, Spec
from sluicegate.files.limits import MAX_CASES

Format = Literal["csv", "tsv", "xlsx", "json", "jsonl", "yaml", "audit"]


class ImportOptions(Spec):
    """Most files need none of these."""

    format: Literal["auto", Format] = "auto"
    """The file's format. `auto` tells it from the content, and `xlsx` stands for every kind of workbook."""
    input_column: str | None = None
    """The column that holds each case's input, or a path such as `doc.question`. By default it is found by
    its name."""
    target_column: str | None = None
    """The column or path that holds the expected answer. By default it is found by its name."""
    id_column: str | None = None
    """The column or path that holds each case's id. By default it is found by its name."""
    logged: bool = False
    """Keep each chat's last assistant message as the logged reply, instead of as the target."""
    logged_column: str | None = None
    """The column or path that holds the reply that was given in service. It becomes `metadata.logged`."""
    model: str | None = None
    """The model whose replies to keep, if a log has several. You can also write `FILE#model=NAME`."""
    columns: list[str] | None = None
    """The names of all the columns, for a table without a header. They may be joined with commas."""
    sheet: str | None = None
    """The sheet to read, if several of a workbook's sheets hold cases."""
    encoding: str | None = None
    """The encoding of a file that isn't Unicode, such as `cp1251`. By default it is guessed."""
    min_cases: int | None = Field(default=None, ge=1, le=MAX_CASES)
    """Refuse a file with fewer cases than this. The default is 20 for an audit log, and otherwise 1."""
    max_cases: int | None = Field(default=None, ge=1, le=MAX_CASES)
    """Take a sample of this many cases from a larger file. By default an audit log gives 200, and other files
    give all."""
    seed: int = 0
    """Fixes which cases are sampled, and the order of options that are made from wrong answers."""
    all_verdicts: bool = True
    """Keep an audit log's rejections as well as its passes. If false, only `passing_verdicts` are kept."""
    passing_verdicts: list[str] = Field(default=["PASS", "APPROVE", "COMPLETE"])
    """The verdicts that count as a pass in an audit log, in any letter case. They may be joined with
    commas."""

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

    def to_repeat(self) -> JsonObject:
        """Those that reading a larger file of the same kind would need."""
        unneeded = {"min_cases"} if self.max_cases else {"min_cases", "seed"}
        return self.model_dump(
            mode="json", exclude_defaults=True, include=ImportOptions.model_fields.keys() - unneeded
        )


class ImportReport(Described):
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
    options: JsonObject = Field(default_factory=dict)
    """The options that the file was read with, where they aren't the defaults."""

    @field_validator("options")
    @classmethod
    def _valid_options(cls, options: JsonObject) -> JsonObject:
        return ImportOptions.model_validate(options).to_repeat()

    def skip(self, cause: str, count: int = 1) -> None:
        if count:
            self.skipped[cause] = self.skipped.get(cause, 0) + count
