"""What a Beam engineer expects: any source, no side effects before a run, and a DoFn's whole life cycle."""

import json
import os
import re
from dataclasses import replace

import apache_beam as beam
import numpy as np
import pytest
from apache_beam.metrics import Metrics, MetricsFilter

import exobeam
from exobeam import locks
from exobeam.errors import BusyError, ExobeamError, InputError
from exobeam.transforms import beam as api
from exobeam.transforms.beam import lineage
from exobeam.transforms.jobs.scoring.model import find_event_model, warn_of_user_steps
from support.chains import collect, pipeline
from support.tools import ROOT, by_event, configured, csv_rows, examples_in, shard_bytes

pytestmark = pytest.mark.slow

V2 = ROOT / "tests/formats/v2"
CURVES = V2 / "light_curves"
NO_SCORES = configured("vetting.score=false")


def source(config="astronet", **inputs):
    return api.ReadStars(**(inputs or {"events": V2 / "events.csv"}), data_dir=CURVES, config=config)


def to_examples(config=None):
    return api.ReadLightCurves(config) | api.ProcessLightCurves() | api.GenerateExamples()


def manifest_in(folder):
    return json.loads((folder / "manifest.json").read_text())


def failures_in(folder):
    return [(x["star_id"], x["event_id"], x["stage"]) for x in csv_rows(folder / "failures.csv")]


@pytest.fixture(scope="module")
def tasks():
    """The table's tasks as a user would make them: with no splits, and no stamps on their files."""
    planned, _ = collect(lambda own: [own | source()])
    return sorted(
        (
            api.StarTask(task.star, tuple(api.FoundFile(file.path) for file in task.files), task.events)
            for task in planned
        ),
        key=lambda task: task.star,
    )


def test_a_users_own_tasks_give_the_dataset_that_read_stars_gives(tasks, tmp_path):
    with pipeline() as own:
        own | source() | to_examples() | api.WriteDataset(tmp_path / "planned")
    with pipeline() as own:
        own | beam.Create(tasks) | to_examples("astronet") | api.WriteDataset(tmp_path / "own")
    assert shard_bytes(tmp_path / "own") == shard_bytes(tmp_path / "planned")
    theirs, ours = manifest_in(tmp_path / "own"), manifest_in(tmp_path / "planned")
    for part in ("kind", "features", "labels", "splits", "counts", "user_steps"):
        assert theirs[part] == ours[part], part
    exact = [(tmp_path / name / "exact_values.csv").read_bytes() for name in ("own", "planned")]
    assert exact[0] == exact[1] and len(exobeam.load_dataset(tmp_path / "own", "all")) == 10


def test_stars_from_a_users_source_are_accounted_for(tasks, tmp_path):
    missing = replace(tasks[1], files=(api.FoundFile(str(tmp_path / "absent.fits")),))
    with pipeline() as own:
        (
            own
            | beam.Create([tasks[0], missing, tasks[4]])
            | api.ReadLightCurves("astronet")
            | beam.Filter(lambda star: star.task.star.mission != "tess")
            | api.ProcessLightCurves()
            | api.GenerateExamples()
            | api.WriteDataset(tmp_path, configured("output.max_failed_star_fraction=0.5"))
        )
    assert failures_in(tmp_path) == [
        ("20000102", "20000102_1", "read"),
        ("20000102", "20000102_2", "read"),
        ("900000105", "900000105_1", "dropped"),
    ]
    counts = manifest_in(tmp_path)["counts"]
    assert [counts[name] for name in ("rows", "examples", "failed", "stars")] == [5, 2, 3, 3]
    with pytest.raises(InputError, match="20000101_1 came out of Create more than once"), pipeline() as own:
        own | beam.Create([tasks[0]] * 2) | to_examples("astronet") | api.WriteDataset(tmp_path)


def star_in_memory(number):
    time = np.arange(0, 27, 0.02)
    flux = np.random.default_rng(number).normal(1, 3e-4, time.size) - 2e-3 * (time % 3 < 0.1)
    star = api.StarId("other", number)
    piece = api.Piece("memory", "mine", None, None, time, flux, "flux")
    return api.Star(api.StarTask(star, ()), api.LightCurve(star, (piece,)))


@pytest.mark.long
def test_every_sink_takes_a_users_own_stars(tasks, tmp_path):
    with pipeline() as own:
        stars = own | beam.Create([1, 2]) | beam.Map(star_in_memory)
        stars | api.GenerateSequences() | api.WriteDataset(tmp_path / "sequences")
        stars | api.SearchForTransits() | api.WriteSearch(tmp_path / "search")
        stars | api.FindCandidates(NO_SCORES) | api.WriteCandidates(tmp_path / "found")
        once = configured("injection.per_star=1")
        stars | api.MeasureCompleteness(once) | api.WriteCompleteness(tmp_path / "completeness")
        listed = own | "Tasks" >> beam.Create(tasks[:1])
        examples = listed | to_examples(api.model_settings(V2 / "model"))
        examples | api.ScoreExamples(V2 / "model") | api.WriteScores(tmp_path / "scores.csv")
        vetted = listed | "Read" >> api.ReadLightCurves(NO_SCORES, centroids=True) | api.VetEvents()
        vetted | "Write" >> api.WriteCandidates(tmp_path / "vetted")
    for name in ("sequences", "search", "found", "completeness", "vetted"):
        assert manifest_in(tmp_path / name)["counts"]["examples"] == 2, name
    assert manifest_in(tmp_path / "sequences")["kind"] == "sequences"
    for table in ("search/events.csv", "found/candidates.csv"):
        assert [round(float(x["period_days"]), 1) for x in csv_rows(tmp_path / table)] == [3.0, 3.0]
    assert sum(bool(x["score"]) for x in csv_rows(tmp_path / "scores.csv")) == 2
    assert not (tmp_path / "vetted/events.csv").exists()


def test_every_element_that_the_manual_describes_can_be_imported():
    chapter = (ROOT / "docs/reference/python-api.md").read_text().partition("\n## Beam elements")[2]
    names = re.findall(r"(?m)^### (\w+)", chapter.partition("\n## ")[0])
    assert len(names) > 25 and not set(names) - set(api.__all__)


def everything_under(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_building_a_pipeline_changes_nothing_on_disk(tmp_path):
    (staged := tmp_path / "used/.work/run-of-another").mkdir(parents=True)
    (staged / "train-00000-of-00008").write_bytes(b"under way")
    before, own = everything_under(tmp_path), pipeline()
    examples = own | source(api.model_settings(V2 / "model")) | to_examples()
    examples | api.WriteDataset(tmp_path / "used")
    examples | "New" >> api.WriteDataset(tmp_path / "new")
    examples | api.ScoreExamples(V2 / "model") | api.WriteScores(tmp_path / "scores/s.csv")
    own.to_runner_api()
    assert everything_under(tmp_path) == before


def test_a_folder_that_a_command_has_locked_is_refused_when_built_and_when_run(tmp_path):
    earlier = pipeline()
    earlier | source() | to_examples() | api.WriteDataset(tmp_path)
    with locks.exclusive(str(tmp_path / ".work.lock"), "a job"):
        with pytest.raises(BusyError):
            pipeline() | source() | to_examples() | api.WriteDataset(tmp_path)
        with pytest.raises(BusyError):
            earlier.run()
    assert not (tmp_path / "manifest.json").exists()


def test_reshuffle_is_no_step_of_the_users(tmp_path, caplog):
    with pipeline() as own:
        stars = own | source() | "Spread" >> beam.Reshuffle()
        stars | to_examples() | beam.Reshuffle() | api.WriteDataset(tmp_path)
    assert manifest_in(tmp_path)["user_steps"] == [] and len(by_event(tmp_path)) == 10

    # This stands in for a runner that loses a star: the filter is hidden from the sink.
    with pytest.raises(ExobeamError, match="the runner lost"), pipeline() as own:
        stars = own | source() | beam.Reshuffle()
        fewer = stars | beam.Filter(lambda task: task.star.mission == "tess")
        lineage.lineage_of(stars, "").attach_to(fewer) | to_examples() | api.WriteDataset(tmp_path)

    card = find_event_model(V2 / "model")[1]
    warn_of_user_steps(card.model_copy(update={"user_steps": ("Reshuffle",)}))
    assert "not applied here" not in caplog.text


@pytest.mark.parametrize("job", ["vet", "find"])
def test_a_candidate_that_a_users_step_removes_is_listed(job, tmp_path):
    (stars := tmp_path / "stars.txt").write_text("20000101\n")
    inputs, step = ({}, api.VetEvents()) if job == "vet" else ({"stars": stars}, api.FindCandidates())

    def without_second(star):
        if star.task.star.id != 20000101:
            return star
        return replace(star, candidates=star.candidates[:1], detections=star.detections[:1])

    with pipeline() as own:
        vetted = own | source(NO_SCORES, **inputs) | api.ReadLightCurves(centroids=True) | step
        vetted | api.MapStars(without_second) | api.WriteCandidates(tmp_path / "out")
    (failure,) = csv_rows(tmp_path / "out/failures.csv")
    assert list(failure.values()) == [
        "20000101",
        "20000101_2",
        "dropped",
        "left out by MapStars(without_second)",
    ]
    manifest = manifest_in(tmp_path / "out")
    counts, verdicts = manifest["counts"], manifest["verdicts"]
    assert counts["failed"] == 1 and counts["rows"] == counts["examples"] + 1
    assert (
        sum(verdicts.values()) - verdicts.get("failed", 0) == counts["examples"] == (9 if job == "vet" else 1)
    )


def test_a_detection_that_a_users_step_removes_is_listed(tmp_path):
    with pipeline() as own:
        found = own | beam.Create([star_in_memory(1)]) | api.SearchForTransits()
        found | beam.Map(replace, detections=()) | api.WriteSearch(tmp_path)
    assert failures_in(tmp_path) == [("1", "1_1", "dropped")]


def test_a_task_that_cannot_be_right_says_why(tasks, tmp_path, caplog):
    task = tasks[0]
    in_bjd = replace(task.events[0], ephemeris=api.Ephemeris(3.2, 2454965.4, 0.1))
    for change, cause in (
        ({"events": (in_bjd,)}, "subtract 2454833"),
        ({"files": ("a.fits",)}, "FoundFile"),
        ({"star": api.StarId("ztf", 1)}, "one of kepler"),
    ):
        with pytest.raises(InputError, match=cause):
            replace(task, **change)
    with pipeline() as own:
        one_for_each_row = [replace(task, events=(event,)) for event in task.events]
        own | beam.Create(one_for_each_row) | to_examples("astronet") | api.WriteDataset(tmp_path)
    assert "KIC 20000101 came in several tasks" in caplog.text


@pytest.mark.parametrize("base", [beam.DoFn, api.ReadLightCurveDoFn])
def test_a_dofn_inside_for_each_star_gets_its_life_cycle_and_keeps_its_metrics(base, tmp_path):
    def note(what):
        with open(tmp_path / str(os.getpid()), "a") as diary:
            diary.write(f"{what} ")

    class Noting(base):
        def setup(self):
            note("setup")

        def start_bundle(self):
            note("start")

        def process(self, task):
            note("process")
            Metrics.distribution("mine", "events").update(len(task.events))
            Metrics.gauge("mine", "level").set(7)
            yield from [task] if base is beam.DoFn else super().process(task)

        def finish_bundle(self):
            note("finish")
            Metrics.counter("mine", "bundles").inc()

        def teardown(self):
            note("teardown")

    class Read(api.ReadLightCurves):
        dofn_type = Noting

    with pipeline() as own:
        own | source() | api.ForEachStar(beam.ParDo(Noting()) if base is beam.DoFn else Read(), workers=2)
    diaries = [path.read_text() for path in tmp_path.iterdir()]
    assert all(re.fullmatch("setup (start process finish )+teardown ", diary) for diary in diaries)
    assert "".join(diaries).count("process") == 5
    metrics = own.result.metrics().query(MetricsFilter().with_namespace("mine"))
    (counter,), (distribution,), (gauge,) = (
        metrics[name] for name in ("counters", "distributions", "gauges")
    )
    events = distribution.result
    assert (events.count, events.sum, events.min, events.max) == (5, 10, 1, 3)
    assert counter.result == 5 and gauge.result.value == 7


def test_shards_stay_under_their_size_unless_their_number_is_set(survey, tmp_path):
    def sizes(name, *overrides, job=exobeam.sequences, **inputs):
        config = configured("output.max_shard_megabytes=0.25", *overrides)
        inputs = inputs or {"stars": survey / "events.csv", "data_dir": survey}
        job(**inputs, output_dir=tmp_path / name, config=config)
        assert len(examples_in(tmp_path / name)) == len(exobeam.load_dataset(tmp_path / name, "all")) == 40
        return [len(data) for shard, data in shard_bytes(tmp_path / name).items() if "train" in shard]

    limited = sizes("limited")
    assert len(limited) > 8 and max(limited) <= 2**18
    counted = sizes("counted", "output.shards.train=2")
    assert len(counted) == 2 and sum(counted) == sum(limited)
    converted = sizes("converted", job=exobeam.convert, data=tmp_path / "counted")
    assert len(converted) > 8 and max(converted) <= 2**18
