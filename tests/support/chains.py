"""Running a user's pipeline."""

import pickle
import tempfile
import uuid
from pathlib import Path

import apache_beam as beam

from exobeam.transforms.beam import ReadStars


def pipeline():
    return beam.Pipeline(runner="FnApiRunner")


def read_stars(survey, config="astronet", **options):
    inputs = {} if "stars" in options or "events" in options else {"events": survey / "events.csv"}
    return ReadStars(**inputs, data_dir=survey, config=config, **options)


def collect(build):
    """Run `build(pipeline)`. Returns the elements of each PCollection that it returns, and the counters."""
    with tempfile.TemporaryDirectory() as scratch:
        with pipeline() as own:
            collections = build(own)
            for at, collection in enumerate(collections):
                collection | f"Keep {at}" >> beam.Map(_keep, f"{scratch}/{at}-")
        found = [
            [pickle.loads(path.read_bytes()) for path in Path(scratch).glob(f"{at}-*")]
            for at in range(len(collections))
        ]
    return *found, counters_of(own)


def counters_of(finished):
    counters = {}
    for x in finished.result.metrics().query()["counters"]:
        counters[x.key.metric.name] = counters.get(x.key.metric.name, 0) + x.result
    return counters


def _keep(element, prefix):
    Path(prefix + uuid.uuid4().hex).write_bytes(pickle.dumps(element))
