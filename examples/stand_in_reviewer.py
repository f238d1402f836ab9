"""A stand-in for the person in docs/guides/review.md. It fills in a sheet of pairs about capitals:

python examples/stand_in_reviewer.py pairs.csv
"""

import csv
import json
import sys
from pathlib import Path

KEY = Path(__file__).parent / "data/capitals_mended.csv"


def rows(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines()))


def names(answer: str) -> list[str]:
    return list(json.loads(answer)) if answer.startswith("[") else [answer]


sheet = Path(sys.argv[1])
right = {row["question"]: names(row["answer"]) for row in rows(KEY)}
pairs = rows(sheet)
for pair in pairs:
    for place in ("first", "second"):
        pair[f"{place}_mark"] = "yes" if pair[place] in right[pair["input"]] else "no"

with sheet.open("w", encoding="utf-8", newline="") as file:
    writer = csv.DictWriter(file, list(pairs[0]))
    writer.writeheader()
    writer.writerows(pairs)
