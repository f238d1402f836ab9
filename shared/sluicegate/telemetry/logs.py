"""JSON logs on stderr, one object a line, with the ids that the current task has bound."""

import logging
import sys

import structlog

from sluicegate.core.errors import InvalidInput, unknown_name

_LEVELS = ("DEBUG", "INFO", "WARNING", "ERROR", "CRITICAL")


def configure_logs(level: str) -> None:
    """Send our own records and every library's through one formatter."""
    if level.upper() not in _LEVELS:
        raise InvalidInput(unknown_name("level", level, _LEVELS), field="SLUICEGATE_LOG_LEVEL")
    common: list[structlog.typing.Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.stdlib.add_log_level,
        structlog.processors.TimeStamper(fmt="iso", utc=True, key="time"),
        structlog.processors.format_exc_info,
    ]
    structlog.configure(
        processors=[*common, structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
        wrapper_class=structlog.make_filtering_bound_logger(level.upper()),
        logger_factory=structlog.stdlib.LoggerFactory(),
    )
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=common,
            processors=[
                structlog.stdlib.ProcessorFormatter.remove_processors_meta,
                structlog.processors.JSONRenderer(),
            ],
        )
    )
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    for ours in ("sluicegate", "sluicegate_api", "sluicegate_worker"):
        logging.getLogger(ours).setLevel(level.upper())
