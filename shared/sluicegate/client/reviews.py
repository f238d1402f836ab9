"""The operations on reviews, rescorings and overrides."""

import os
from collections.abc import AsyncGenerator, Mapping, Sequence
from pathlib import Path
from typing import Any
from uuid import uuid4

from sluicegate.client.connection import Connection, segment
from sluicegate.resources import Gate, Page
from sluicegate.resources.reviews import (
    Review,
    ReviewClaim,
    ReviewProgress,
    ReviewState,
    ReviewUpload,
    RunAgreement,
)
from sluicegate.specs.reviews import AnswerSpec, GateRescoreSpec, Label, ReviewSpec


class ReviewOperations:
    _server: Connection

    async def rescore_gate(
        self, gate_id: str, spec: GateRescoreSpec | Mapping[str, Any], *, idempotency_key: str | None = None
    ) -> Gate:
        """Make a new gate from an ended one's plays, with other cases, another match or other scorers."""
        path, key = f"/gates/{segment(gate_id)}/rescore", idempotency_key or uuid4().hex
        return await self._server.call(Gate, "POST", path, body=spec, key=key)

    async def review_gate(
        self,
        gate_id: str,
        spec: ReviewSpec | Mapping[str, Any] | None = None,
        *,
        idempotency_key: str | None = None,
    ) -> Gate:
        """Make a new gate from an ended one's plays, which people score."""
        path, key = f"/gates/{segment(gate_id)}/review", idempotency_key or uuid4().hex
        return await self._server.call(Gate, "POST", path, body=spec or {}, key=key)

    async def override_gate(self, gate_id: str, reason: str) -> Gate:
        """Let a gate be applied whatever its verdict, on the record."""
        path = f"/gates/{segment(gate_id)}/override"
        return await self._server.call(Gate, "POST", path, body={"reason": reason})

    async def get_run_agreement(
        self, run_id: str, labels: Sequence[Label | Mapping[str, Any]]
    ) -> RunAgreement:
        """Compare a run's scores with people's labels."""
        path = f"/runs/{segment(run_id)}/agreement"
        return await self._server.call(RunAgreement, "POST", path, body={"labels": labels})

    def list_reviews(self, gate_id: str, *, state: ReviewState | None = None) -> AsyncGenerator[Review, None]:
        return self._server.items(Page[Review], _reviews(gate_id), {"state": state})

    async def get_review_progress(self, gate_id: str) -> ReviewProgress:
        return await self._server.call(ReviewProgress, "GET", f"{_reviews(gate_id)}/progress")

    async def claim_review(self, gate_id: str, reviewer: str) -> ReviewClaim:
        """The next open review, which no other claim gets for 90 seconds."""
        path = f"{_reviews(gate_id)}/claim"
        return await self._server.call(ReviewClaim, "POST", path, body={"reviewer": reviewer})

    async def answer_review(
        self, gate_id: str, review_id: str, answer: AnswerSpec | Mapping[str, Any]
    ) -> Review:
        return await self._server.call(
            Review, "PUT", f"{_reviews(gate_id)}/{segment(review_id)}", body=answer
        )

    async def withdraw_review_answer(self, gate_id: str, review_id: str) -> Review:
        return await self._server.call(Review, "DELETE", f"{_reviews(gate_id)}/{segment(review_id)}")

    def export_reviews(self, gate_id: str) -> AsyncGenerator[bytes, None]:
        """The open reviews as CSV, in chunks."""
        return self._server.stream(f"{_reviews(gate_id)}/export")

    async def upload_reviews(self, gate_id: str, path: str | os.PathLike[str]) -> ReviewUpload:
        """Send a filled-in spreadsheet."""
        from sluicegate.files.records.source import opened, read_whole

        def read() -> bytes:
            with opened(Path(path), str(path)) as stream:
                return read_whole(stream)

        body = await self._server.channel.compute(read)
        return await self._server.call(ReviewUpload, "POST", f"{_reviews(gate_id)}/upload", body=body)


def _reviews(gate_id: str) -> str:
    return f"/gates/{segment(gate_id)}/reviews"
