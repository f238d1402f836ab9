"""Holds an import to its bounds on the number of cases."""

import random

from sluicegate.core.errors import InvalidInput
from sluicegate.files.options import ImportReport

NOT_SAMPLED = "cases not in the sample"


def sample_ids(ids: list[str], *, least: int, most: int | None, seed: int, report: ImportReport) -> set[str]:
    """The ids to keep. The same ids and seed give the same sample, whatever their order."""
    if len(ids) < least:
        skipped = ", ".join(f"{cause}: {count:,}" for cause, count in report.skipped.items())
        raise InvalidInput(
            f"found {len(ids):,} usable {'case' if len(ids) == 1 else 'cases'}, "
            f"but at least {least:,} are needed by `min_cases`" + (f"; skipped {skipped}" if skipped else "")
        )
    kept = ids if most is None or len(ids) <= most else random.Random(seed).sample(sorted(ids), most)
    report.kept = len(kept)
    report.skip(NOT_SAMPLED, len(ids) - len(kept))
    return set(kept)
