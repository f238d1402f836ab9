"""Tables of things that the code already lists with a description."""

from pathlib import Path

import yaml
from prometheus_client import Counter, Histogram

from docs.generate.kinds import literal
from docs.generate.table import Table, code, described
from sluicegate.scorers.judging.built_in import BUILT_IN
from sluicegate.telemetry import metrics as measured

ROOT = Path(__file__).parents[2]


def rubrics() -> Table:
    """The built-in rubrics, in the words that the judge reads."""
    rows = [
        (f"`{name}`", f"`{criterion.name}`", described(name, criterion.description))
        for name, judgement in BUILT_IN.items()
        for criterion in judgement.rubric.criteria
    ]
    return Table(("Rubric", "Criterion", "What the judge is asked"), rows)


def metrics() -> Table:
    rows = []
    for metric in vars(measured).values():
        if isinstance(metric, measured.GaugeOnceSet):
            rows.append((f"`{metric.name}`", "gauge", "", metric.description))
        elif isinstance(metric, Counter | Histogram):
            [family] = metric.describe()
            name = family.name + ("_total" if family.type == "counter" else "")
            rows.append((f"`{name}`", family.type, code(metric._labelnames), family.documentation))
    return Table(("Metric", "Kind", "Labels", "Meaning"), rows)


def action_inputs() -> Table:
    inputs = yaml.safe_load((ROOT / "action.yml").read_text(encoding="utf-8"))["inputs"]
    rows = [
        (f"`{name}`", literal(each["default"]) if each["default"] else "", each["description"])
        for name, each in inputs.items()
    ]
    return Table(("Input", "Default", "Meaning"), rows)
