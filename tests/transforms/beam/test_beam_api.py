"""Users' own chains of the public transforms."""

import dataclasses
import json
from dataclasses import replace

import apache_beam as beam
import numpy as np
import pytest
from apache_beam.transforms.display import DisplayData

import exobeam
from exobeam.errors import BusyError, IncompleteDatasetError, InputError, StorageError
from exobeam.transforms import beam as api
from exobeam.transforms.beam import (
    Detrended,
    FailedStars,
    ForEachStar,
    GenerateExamples,
    GenerateSequences,
    MapStars,
    ProcessedStar,
    ProcessLightCurves,
    ReadExamples,
    ReadLightCurves,
    ReadStars,
    Record,
    ScoreExamples,
    SearchForTransits,
    WriteDataset,
    WriteScores,
    WriteSearch,
    model_settings,
)
from exobeam.transforms.records.example import encode_example
from support.chains import collect, counters_of, pipeline, read_stars
from support.steps import FIRST_STAR
from support.tools import by_event, command, configured, csv_rows, flags, shard_bytes, write_rows


@pytest.fixture(scope="module")
def few(survey, tmp_path_factory):
    """The events of twelve stars."""
    rows = [x for x in csv_rows(survey / "events.csv") if int(x["kepid"]) < FIRST_STAR + 12]
    return write_rows(tmp_path_factory.mktemp("few") / "events.csv", rows)


def run_chain(source, *steps):
    with pipeline() as own:
        stars = own | source
        for step in steps:
            stars |= step
    return counters_of(own)


def with_step(place, step):
    steps = [ReadLightCurves(), ProcessLightCurves(), GenerateExamples()]
    return [*steps[:place], step, *steps[place:]]


def id_of(star):
    return getattr(star, "task", star).star.id


def manifest_in(folder):
    return json.loads((folder / "manifest.json").read_text())


@pytest.mark.long
def test_a_users_chain_writes_prepares_bytes_for_the_real_stars(real, tmp_path):
    inputs = {"events": real / "tables/dr24_tce.csv", "data_dir": str(real / "kepler"), "skip_missing": True}
    exobeam.prepare(**inputs, config="astronet", output_dir=tmp_path / "command")

    def my_step(star):
        assert isinstance(star, ProcessedStar)
        return star

    with beam.Pipeline(runner="FnApiRunner") as p:
        (
            p
            | ReadStars(**inputs, config="astronet")
            | ReadLightCurves("astronet")
            | ProcessLightCurves("astronet")
            | beam.Map(my_step)
            | GenerateExamples("astronet")
            | WriteDataset(tmp_path / "own", "astronet")
        )
    assert shard_bytes(tmp_path / "own") == shard_bytes(tmp_path / "command")
    expected = manifest_in(tmp_path / "command") | {"user_steps": ["Map(my_step)"]}
    assert manifest_in(tmp_path / "own") == expected and expected["counts"]["examples"] == 28
    assert (tmp_path / "own/config.json").read_bytes() == (tmp_path / "command/config.json").read_bytes()
    assert counters_of(p)["stars_detrended"] == 11 and not (tmp_path / "own/.work").exists()


def returns_a_task(star) -> api.StarTask:
    return star.task


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([ProcessLightCurves], "ProcessLightCurves cannot follow ReadStars, .* that ReadLightCurves gives"),
        ([ReadLightCurves, GenerateExamples], "takes the ProcessedStar that ProcessLightCurves gives"),
        ([ReadLightCurves, beam.Reshuffle, GenerateExamples], "cannot follow Reshuffle, which gives Star"),
        ([ReadLightCurves, lambda: beam.Map(returns_a_task), ProcessLightCurves], "which gives StarTask"),
        ([ReadLightCurves, ProcessLightCurves, lambda: WriteDataset("x")], "takes the StarExamples"),
        ([lambda: ForEachStar(ProcessLightCurves(), ReadLightCurves())], "cannot follow ReadStars"),
        ([lambda: ForEachStar(beam.Map(str))], "Wrap a function of your own in MapStars"),
        ([ReadLightCurves, SearchForTransits], r"use ReadStars\(stars="),
        ([ReadLightCurves, GenerateSequences], "works on whole stars"),
        ([ReadLightCurves, ProcessLightCurves, lambda: GenerateExamples("default")], "centroids=True"),
        ([lambda: ReadLightCurves(configured("light_curves.invert_light_curves=true"))], "the same config"),
        ([lambda: beam.Map(lambda star: None), ReadLightCurves], "which gives None: it takes the StarTask"),
        ([lambda: "Again" >> ReadStars(events="x.csv")], "starts a chain"),
    ],
)
def test_a_wrong_chain_fails_as_it_is_built(survey, few, steps, message):
    stars = pipeline() | read_stars(survey, events=few)
    with pytest.raises(InputError, match=message):
        for step in steps:
            stars |= step()


def test_a_chain_needs_a_source_with_events_to_make_examples(survey, few):
    with pytest.raises(InputError, match="begin with ReadStars"):
        pipeline() | ReadLightCurves()
    with pytest.raises(InputError, match="needs events"):
        (
            pipeline()
            | read_stars(survey, stars=few)
            | ReadLightCurves()
            | ProcessLightCurves()
            | GenerateExamples()
        )


@pytest.mark.parametrize("place", range(4))
@pytest.mark.parametrize("kind", ["filter", "wrapper"])
def test_a_dropped_star_is_listed_wherever_the_step_sits(survey, few, reference, tmp_path, place, kind):
    def keep(star):
        return star if id_of(star) > FIRST_STAR + 5 else None

    step = beam.Filter(keep) if kind == "filter" else MapStars(keep)
    run_chain(read_stars(survey, events=few), *with_step(place, step), WriteDataset(tmp_path))
    events = {f"{x['kepid']}_{x['tce_plnt_num']}": int(x["kepid"]) for x in csv_rows(few)}
    failures, written, expected = csv_rows(tmp_path / "failures.csv"), by_event(tmp_path), by_event(reference)
    assert {x["event_id"] for x in failures} == {x for x, star in events.items() if star <= FIRST_STAR + 5}
    assert all(x["stage"] == "dropped" and "keep" in x["reason"] for x in failures)
    assert (
        len(written) + len(failures) == len(events) and manifest_in(tmp_path)["counts"]["failed_stars"] == 0
    )
    assert all((x["global_view"] == expected[name]["global_view"]).all() for name, x in written.items())


def test_a_users_step_is_spared_failed_stars_and_its_error_fails_one(own_survey, few, tmp_path):
    next(own_survey.glob("*/*20000002/*")).write_bytes(b"")

    def fussy(star):
        assert star.curve.pieces
        return 1 / 0 if id_of(star) == FIRST_STAR else star

    config = configured("output.max_failed_star_fraction=0.2", preset="astronet")
    steps = ForEachStar(*with_step(1, MapStars(fussy)), workers=1)
    counters = run_chain(read_stars(own_survey, config, events=few), steps, WriteDataset(tmp_path / "out"))
    reasons = {(int(x["star_id"]), x["stage"]): x["reason"] for x in csv_rows(tmp_path / "out/failures.csv")}
    assert set(reasons) == {(FIRST_STAR, "fussy"), (20000002, "read")} and counters["stars_failed"] == 2
    assert (
        "test_beam_api.py, line" in reasons[FIRST_STAR, "fussy"] and "ZeroDiv" in reasons[FIRST_STAR, "fussy"]
    )


@pytest.mark.parametrize(
    ("step", "error", "message"),
    [
        (
            beam.Map(lambda star: None if id_of(star) else star),
            InputError,
            "got None: a step of your own before it must return",
        ),
        (beam.FlatMap(lambda star: [star, star]), InputError, "20000001_1 came out of .* more than once"),
        (beam.Filter(lambda star: False), IncompleteDatasetError, "no input gave a result"),
        (MapStars(lambda star: "text"), IncompleteDatasetError, "12 of 12 stars failed"),
    ],
)
def test_a_step_that_goes_wrong_publishes_nothing(survey, few, tmp_path, step, error, message):
    with pytest.raises(error, match=message):
        run_chain(read_stars(survey, events=few), *with_step(2, step), WriteDataset(tmp_path))
    assert not (tmp_path / "manifest.json").exists()


def test_changed_arrays_reach_the_views_or_fail_their_star(survey, few):
    def change(star):
        (piece,) = star.curve.pieces
        mistake = id_of(star) - FIRST_STAR
        if mistake == 0:
            piece.flux[:10] = np.nan
        flux = piece.flux[1:] if mistake == 1 else -piece.flux if mistake == 2 else piece.flux.astype("f4")
        flux = np.ma.masked_array(flux, np.arange(flux.size) >= 2000)
        return replace(star, curve=replace(star.curve, pieces=(replace(piece, flux=flux),)))

    def build(own):
        stars = (
            own | read_stars(survey, events=few) | ReadLightCurves() | MapStars(change) | ProcessLightCurves()
        )
        return stars, stars | FailedStars()

    done, failed, _ = collect(build)
    reasons = [x.reason for x in sorted(failed, key=id_of)]
    assert len(done) == 9 and all(1500 < x.detrended.time.size <= 2000 for x in done)
    assert "read-only" in reasons[0] and "select(keep)" in reasons[1] and "negative median" in reasons[2]


def test_a_users_step_can_replace_ours_and_add_events(survey, few, tmp_path):
    def add_event(task):
        extra = replace(task.events[0], number=50, label="NTP")
        return replace(task, events=(*task.events, extra), splits=(*task.splits, task.splits[0]))

    def no_detrending(star) -> ProcessedStar:
        piece = star.curve.pieces[0].finite()
        level = np.full(piece.flux.size, np.median(piece.flux))
        return ProcessedStar(star.task, star.curve, Detrended(piece.time, piece.flux / level, level))

    steps = beam.Map(add_event), ReadLightCurves(), MapStars(no_detrending), GenerateExamples()
    run_chain(read_stars(survey, events=few), *steps, WriteDataset(tmp_path))
    counts = manifest_in(tmp_path)["counts"]
    assert counts["rows"] == counts["examples"] == len(csv_rows(few)) + 12 == len(by_event(tmp_path))
    assert by_event(tmp_path)["20000001_50"]["label"] == b"NTP"


def test_saved_results_are_reused_but_never_across_a_users_step(survey, few, tmp_path):
    def run(name, *extra, after=(), config="astronet"):
        steps = ReadLightCurves(), *extra, ProcessLightCurves(config), GenerateExamples()
        each = ForEachStar(*steps, workers=1, save_in=tmp_path / "saved")
        counters = run_chain(read_stars(survey, events=few), each, *after, WriteDataset(tmp_path / name))
        return counters.get("stars_reused", 0)

    def relabel(star):
        return replace(star, records=tuple(x.with_features(label="NTP", mine=1.5) for x in star.records))

    assert (run("first"), run("second")) == (0, 12)
    assert shard_bytes(tmp_path / "first") == shard_bytes(tmp_path / "second")
    assert run("inside", MapStars(lambda star: star)) == 0
    assert run("other", config=configured("processing.gap_width=0.5", preset="astronet")) == 0
    assert exobeam.load_settings(tmp_path / "other/config.json").processing.gap_width == 0.5

    assert run("after", after=[MapStars(relabel)]) == 12
    assert {x["mine"][0] for x in by_event(tmp_path / "after").values()} == {1.5}
    manifest = manifest_in(tmp_path / "after")
    assert manifest["features"]["mine"] == {"type": "float", "shape": [1]}
    assert list(manifest["splits"]["train"]["labels"]) == ["NTP"]


def test_branches_merge_and_sinks_share_a_source(survey, few, tmp_path):
    config = configured("search.min_period_days=5", "search.max_detections=1")
    with pipeline() as own:
        stars = own | read_stars(survey, config, stars=few) | ReadLightCurves()
        even, odd = stars | beam.Partition(lambda star, _: id_of(star) % 2, 2)
        merged = (even, odd | MapStars(lambda star: None)) | beam.Flatten()
        merged | GenerateSequences() | WriteDataset(tmp_path / "sequences")
        (
            stars
            | beam.Filter(lambda star: id_of(star) == FIRST_STAR)
            | SearchForTransits()
            | WriteSearch(tmp_path)
        )
    assert len(exobeam.load_dataset(tmp_path / "sequences", "all")) == 6
    assert len(csv_rows(tmp_path / "sequences/failures.csv")) == 6
    assert [x["result"] for x in csv_rows(tmp_path / "stars.csv")].count("dropped") == 11


def test_a_later_run_takes_the_folder_from_a_pipeline_that_holds_no_lock(survey, few, tmp_path):
    out = tmp_path / "out"

    def start_another_run(star):
        if id_of(star) == FIRST_STAR + 6:
            command("prepare", *flags(events=few, data_dir=survey, output_dir=out))
        return star

    with pytest.raises((BusyError, StorageError), match=r"a later run has taken over|is another run using"):
        run_chain(
            read_stars(survey, events=few), *with_step(3, beam.Map(start_another_run)), WriteDataset(out)
        )
    assert manifest_in(out)["user_steps"] == [] and len(by_event(out)) == len(csv_rows(few))


def test_scoring_needs_the_models_own_preprocessing(survey, few, dataset, model, tmp_path):
    steps = ReadLightCurves(), ProcessLightCurves(), GenerateExamples(), ScoreExamples(model)
    with pytest.raises(InputError, match="model_settings"):
        run_chain(read_stars(survey, events=few), *steps)
    run_chain(read_stars(survey, model_settings(model), events=few), *steps, WriteScores(tmp_path / "a.csv"))
    run_chain(ReadExamples(dataset), ScoreExamples(model), WriteScores(tmp_path / "b.csv"))
    from_files, from_shards = (
        {x["event_id"]: x["score"] for x in csv_rows(tmp_path / name)} for name in ("a.csv", "b.csv")
    )
    assert len(from_files) == len(csv_rows(few)) and from_files.items() <= from_shards.items()


def test_elements_are_frozen_and_documented_and_steps_describe_themselves():
    for kind in (getattr(api, name) for name in api.__all__):
        assert kind.__doc__ and not kind.__doc__.startswith(f"{kind.__name__}(")
        assert not dataclasses.is_dataclass(kind) or kind.__dataclass_params__.frozen
    dofn = api.ProcessLightCurveDoFn("astronet")
    assert {x.key: x.value for x in DisplayData.create_from(dofn).items}["processing.gap_width"] == "0.75"
    hints = dofn.get_type_hints()
    assert (hints.input_types[0], hints.output_types[0]) == ((api.Star,), (ProcessedStar,))


def test_a_record_keeps_its_label_and_its_example_in_step_and_a_date_whole():
    record = Record("1_1", "PC", "train", encode_example({"label": "PC"}))
    assert replace(record, label="NTP").features["label"][0] == b"NTP"
    assert replace(record, split="val").data is record.data
    stored = record.with_features(bjd_float64=2455000.123456).features["bjd_float64"][0]
    assert np.frombuffer(stored, "<f8") == 2455000.123456
    with pytest.raises(InputError, match="bjd_float64"):
        record.with_features(bjd=2455000.123456)


def test_building_a_chain_is_quiet_and_checks_what_a_users_step_takes(survey, tmp_path, caplog):
    def needs_a_trend(star: ProcessedStar):
        return star

    stars = (
        beam.Pipeline(runner="FnApiRunner")
        | ReadStars(events=survey / "events.csv", data_dir=survey)
        | ReadLightCurves()
    )
    with pytest.raises(InputError, match="cannot follow ReadLightCurves"):
        stars | MapStars(needs_a_trend)
    stars |= MapStars(lambda star: star)
    stars |= MapStars(lambda star: star)
    stars | ProcessLightCurves() | GenerateExamples() | WriteDataset(tmp_path)
    assert "type hint" not in caplog.text
