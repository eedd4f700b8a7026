"""Running a graph to its end, and turning what Beam raises back into our errors."""

import logging
import re
from collections import Counter
from collections.abc import Callable
from typing import Any

import apache_beam as beam
from apache_beam.metrics import MetricsFilter
from apache_beam.options.pipeline_options import PipelineOptions

from exobeam.errors import ExobeamError, Terminated
from exobeam.transforms.beam.steps import COUNTER_NAMESPACE


def run_and_count(
    build: Callable[[beam.Pipeline], Any], args: list[str], options: dict[str, Any], *, in_process: bool
) -> dict[str, int]:
    """Returns our counters, by name."""
    # It warns that its threads cannot work in parallel. Stars do not depend on them.
    logging.getLogger("apache_beam.runners.portability.fn_api_runner").setLevel(logging.ERROR)
    try:
        pipeline = beam.Pipeline(options=PipelineOptions(args, **options))
        build(pipeline)
        result = pipeline.run()
        result.wait_until_finish()
    except ExobeamError as error:
        raise type(error)(re.sub(r" \[while running .*", "", str(error))) from None
    except RuntimeError as error:
        # Beam wraps an interruption that lands inside a step.
        for interruption in (KeyboardInterrupt, Terminated):
            if str(error).partition(" [")[0].endswith(interruption.__name__):
                raise interruption from None
        if in_process:
            raise
        raise ExobeamError(f"the pipeline failed: {str(error).strip().splitlines()[-1]}") from error
    counters: Counter[str] = Counter()
    for found in result.metrics().query(MetricsFilter().with_namespace(COUNTER_NAMESPACE))["counters"]:
        counters[found.key.metric.name] += found.result
    return dict(sorted(counters.items()))
