"""The table of tags on a run's or gate's page, which is paged apart from the list below it."""

from pydantic import BaseModel, Field

from sluicegate_api.ui.rendering import ROWS

_WORST = 10


class TagsQuery(BaseModel):
    tags_after: str | None = Field(default=None, pattern=r"^[0-9]{1,9}$")

    @property
    def limit(self) -> int:
        """Few at first, so that the list stays near."""
        return ROWS if self.tags_after else _WORST
