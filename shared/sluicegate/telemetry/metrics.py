"""Prometheus metrics of the API and the workers."""

from collections.abc import Callable
from functools import cached_property

from prometheus_client import Counter, Gauge, Histogram, disable_created_metrics

disable_created_metrics()  # type: ignore[no-untyped-call]


class GaugeOnceSet:
    """Absent from a process that doesn't measure it, where a 0 would spoil an average or a minimum."""

    def __init__(self, name: str, description: str) -> None:
        self.name, self.description = name, description

    @cached_property
    def _gauge(self) -> Gauge:
        return Gauge(self.name, self.description)

    def set(self, value: float) -> None:
        self._gauge.set(value)

    def set_function(self, measure: Callable[[], float]) -> None:
        self._gauge.set_function(measure)


def _counter_from_zero(name: str, description: str, label: str, *values: str) -> Counter:
    """Prometheus's `increase` misses the first count of a series that wasn't there before."""
    counter = Counter(name, description, [label])
    for value in values:
        counter.labels(value)
    return counter


BACKLOG = GaugeOnceSet("sluicegate_backlog_episodes", "Episodes that are running or could run now.")
IN_FLIGHT = GaugeOnceSet("sluicegate_episodes_in_flight", "Episodes that a worker holds.")
EPISODES = Counter("sluicegate_episodes", "Episodes that ended on a worker.", ["status", "stop_reason"])
VERDICTS = _counter_from_zero(
    "sluicegate_verdicts", "Gates that this process decided.", "verdict", "approve", "block", "inconclusive"
)
MODEL_LATENCY = Histogram(
    "sluicegate_model_latency_seconds",
    "How long the model calls that were answered took.",
    ["model"],
    buckets=(0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300),
)
MODEL_TOKENS = Counter(
    "sluicegate_model_tokens", "Input and output tokens, as models count them.", ["model", "direction"]
)
MODEL_COST = Counter("sluicegate_model_cost_usd", "The cost of calls whose price is known.", ["model"])
MODEL_RETRIES = Counter("sluicegate_model_retries", "Model calls that were sent again.", ["reason"])
WEBHOOK_ATTEMPTS = _counter_from_zero(
    "sluicegate_webhook_attempts",
    "Attempts to deliver an event: `delivered`, `failed` or `given_up`.",
    "outcome",
    "delivered",
    "failed",
    "given_up",
)

_MOST_MODELS = 100


class _ModelSeries:
    def __init__(self, model: str) -> None:
        self.latency = MODEL_LATENCY.labels(model)
        self.input_tokens = MODEL_TOKENS.labels(model, "input")
        self.output_tokens = MODEL_TOKENS.labels(model, "output")
        self.cost = MODEL_COST.labels(model)


_series: dict[str, _ModelSeries] = {}


def record_call(
    model: str, seconds: float, input_tokens: int | None, output_tokens: int | None, cost_usd: float | None
) -> None:
    # Callers choose model names, so the number of series needs a bound.
    label = model if model in _series or len(_series) < _MOST_MODELS else "other"
    series = _series.get(label) or _series.setdefault(label, _ModelSeries(label))
    series.latency.observe(seconds)
    if input_tokens:
        series.input_tokens.inc(input_tokens)
    if output_tokens:
        series.output_tokens.inc(output_tokens)
    if cost_usd:
        series.cost.inc(cost_usd)
