"""What the readers of results have in common."""

from dataclasses import dataclass, field
from typing import Any

from sluicegate.core.text.json_text import as_text
from sluicegate.core.text.terminal_codes import without_terminal_codes
from sluicegate.core.values import JsonObject, clean_text
from sluicegate.files.limits import MAX_RESULT_TEXT_CHARS, MAX_RESULT_TEXTS_CHARS


@dataclass
class ImportedResults:
    results: list[JsonObject] = field(default_factory=list)
    """One `{case_id, scores, tags?, doc_hash?}` for each episode. An error is no score, never 0."""
    texts: list[dict[str, str]] = field(default_factory=list)
    """For each result, its `input`, `target`, `output` and `error` where the file has them, clipped."""
    warnings: list[str] = field(default_factory=list)

    def add(
        self, result: JsonObject, asked: Any = None, said: Any = None, target: Any = None, error: Any = None
    ) -> None:
        """`said` is `None` if the file doesn't tell, which an empty reply is not."""
        self.results.append({key: value for key, value in result.items() if value or key == "scores"})
        given = {"input": asked, "target": target, "error": None if result["scores"] else error}
        texts = {name: as_text(value) for name, value in given.items() if value not in (None, "")}
        if "error" in texts:
            texts["error"] = without_terminal_codes(texts["error"])
        if said is not None and (said != "" or result["scores"]):
            texts["output"] = as_text(said)
        self.texts.append(
            {name: _clipped(clean_text(text), MAX_RESULT_TEXT_CHARS) for name, text in texts.items()}
        )

    def fit_texts(self) -> None:
        """Clip further, so that the texts of a large file leave room in the request that carries them."""
        lengths = [len(text) for texts in self.texts for text in texts.values()]
        if sum(lengths) > MAX_RESULT_TEXTS_CHARS:
            most = MAX_RESULT_TEXTS_CHARS // len(lengths)
            self.texts = [
                {name: _clipped(text, most) for name, text in texts.items() if most >= 40}
                for texts in self.texts
            ]


def _clipped(text: str, most: int) -> str:
    """Both ends are kept, since a prompt's question and a reply's answer tend to come last."""
    half = (most - 1) // 2
    return text if len(text) <= most else f"{text[:half]}…{text[len(text) - half :]}"
