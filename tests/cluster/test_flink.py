"""The jobs on a real Flink cluster, held against local runs. `make test-cluster` runs these."""

import json
import signal
import time
from dataclasses import replace

import apache_beam as beam
import pytest
from apache_beam.options.pipeline_options import PipelineOptions

import exobeam
from exobeam.transforms import beam as api
from support import flink
from support.tools import command, configured, csv_rows, flags, shard_bytes, start, wait_until, write_rows


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with flink.Cluster(tmp_path_factory.mktemp("flink")) as started:
        yield started


def contents(folder):
    """Every file but the hidden ones. A report names its own folder, which is left out."""
    files = (x for x in folder.iterdir() if x.is_file() and not x.name.startswith("."))
    return {x.name: x.read_bytes().replace(bytes(folder), b"") for x in files}


@pytest.mark.parametrize("job", ["prepare", "sequences", "search", "find", "predict"])
def test_each_job_writes_what_a_local_run_does(cluster, survey, tmp_path, request, capsys, job):
    inputs = {
        "events" if job in ("prepare", "predict") else "stars": survey / "events.csv",
        "data_dir": survey,
    }
    inputs |= {"model_dir": request.getfixturevalue("model")} if job == "predict" else {}
    brief = ["search.min_period_days=3", "search.max_detections=1", "search.records=top_results"]
    config = configured(*brief, "report.sheets=2", "vetting.after_bjd=2461000")
    results, seconds = {}, {}
    for place, beam_args in (("local", []), ("cluster", flink.FLAGS)):
        output = (
            {"output": tmp_path / place / "scores.csv"}
            if job == "predict"
            else {"output_dir": tmp_path / place}
        )
        began = time.monotonic()
        results[place] = getattr(exobeam, job)(**inputs, **output, config=config, beam_args=beam_args)
        seconds[place] = time.monotonic() - began
    assert contents(tmp_path / "cluster") == contents(tmp_path / "local") != {}
    assert results["cluster"].counters == results["local"].counters and cluster.job_states()[-1] == "FINISHED"
    assert not [x for x in (tmp_path / "cluster").glob(".*") if x.is_dir()]
    with capsys.disabled():
        print(f"\n{job}: {seconds['local']:.1f} s locally, {seconds['cluster']:.1f} s on the cluster")


def test_a_users_pipeline_with_a_plug_in(cluster, survey, tmp_path):
    (tmp_path / "only_here.py").write_text("def points(event):\n    return event.curve.time.size\n")
    config = configured(f"paths.code_dir={tmp_path}", "views.custom_scalars.n={function: 'only_here:points'}")

    def clip(star):
        if star.task.star.id == 20000002:
            raise ValueError("not this one")
        return replace(star, detrended=star.detrended.select(star.detrended.flux < 1.001))

    for place, args in (("local", ["--runner=FnApiRunner"]), ("cluster", flink.FLAGS)):
        with beam.Pipeline(options=PipelineOptions(args)) as pipeline:
            (
                pipeline
                | api.ReadStars(events=survey / "events.csv", data_dir=survey, config=config)
                | api.ReadLightCurves()
                | beam.Filter(lambda star: star.task.star.id != 20000001)
                | api.ProcessLightCurves()
                | api.MapStars(clip)
                | api.GenerateExamples()
                | api.WriteDataset(tmp_path / place)
            )
    assert contents(tmp_path / "cluster") == contents(tmp_path / "local")
    assert {x["stage"] for x in csv_rows(tmp_path / "cluster/failures.csv")} == {"dropped", "clip"}


def test_flink_runner_with_its_usual_flags(cluster, survey, dataset, tmp_path):
    runner = ["--runner=FlinkRunner", f"--flink_master={flink.MASTER}", *flink.WORKER_FLAGS]
    options = flags(config=dataset / "config.json", output_dir=tmp_path)
    command("prepare", *options, *runner, f"--flink_job_server_jar={cluster.job_server_jar()}")
    assert shard_bytes(tmp_path) == shard_bytes(dataset)
    _, errors = command("prepare", *options, *runner, status=1)
    assert "give it with --flink_job_server_jar" in errors


def test_a_job_whose_stars_fail_fails_on_the_cluster(cluster, survey, tmp_path):
    rows = csv_rows(survey / "events.csv")[:3]
    for row in rows:
        (tmp_path / f"kplr{int(row['kepid']):09d}-2009_llc.fits").write_bytes(b"")
    inputs = flags(
        events=write_rows(tmp_path / "t.txt", rows), data_dir=tmp_path, output_dir=tmp_path / "out"
    )
    _, errors = command("prepare", *inputs, *flink.FLAGS, status=1)
    assert "stars failed, more than 10%" in errors.splitlines()[-1] and cluster.job_states()[-1] == "FAILED"


def slow_search(survey, folder):
    overrides = ["search.max_detections=1", "search.oversampling=10", "output.keep_star_results=true"]
    return "search", *flags(stars=survey / "events.csv", data_dir=survey, output_dir=folder, set=overrides)


def saved_stars(folder):
    return {x.name: (x.stat().st_ino, x.stat().st_mtime_ns) for x in folder.glob(".work/stars/2*")}


def test_sigterm_cancels_the_job(cluster, survey, tmp_path):
    process = start(*slow_search(survey, tmp_path), *flink.FLAGS)
    wait_until(lambda: saved_stars(tmp_path), process)
    process.send_signal(signal.SIGTERM)
    assert "Cancelled the job" in process.communicate()[1] and process.returncode == 143
    wait_until(lambda: cluster.job_states()[-1] not in ("RUNNING", "CANCELLING"))
    assert cluster.job_states()[-1] == "CANCELED"


def test_a_killed_task_manager_costs_no_finished_star(cluster, survey, tmp_path):
    search = slow_search(survey, tmp_path / "cluster")
    process = start(*search, *flink.FLAGS)
    wait_until(lambda: len(saved_stars(tmp_path / "cluster")) >= 4, process)
    finished = saved_stars(tmp_path / "cluster")
    cluster.kill_a_task_manager()
    errors = process.communicate()[1]
    assert process.returncode == 1 and "The same command resumes" in errors and "Traceback" not in errors
    assert len(finished) < 40 and not (tmp_path / "cluster/manifest.json").exists()

    cluster.fill_up()
    counters = json.loads(command(*search, "--json", *flink.FLAGS)[0])["counters"]
    assert (
        counters["stars_reused"] >= len(finished)
        and counters["stars_reused"] + counters.get("stars_read", 0) == 40
    )
    assert finished.items() <= saved_stars(tmp_path / "cluster").items()
    command(*slow_search(survey, tmp_path / "local"))
    assert contents(tmp_path / "cluster") == contents(tmp_path / "local")
