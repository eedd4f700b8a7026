import gc
import os
import runpy
import shutil
import signal
import uuid
from pathlib import Path
from unittest import mock

import pytest
from filelock import FileLock
from hypothesis import settings

import exobeam
from support.forked import forked_executor
from support.preparing import prepare
from support.servers import gcs_emulator
from support.strict_bucket import strict_bucket

TESTS = Path(__file__).parent
GUARD = TESTS / "support" / "guard"

runpy.run_path(str(GUARD / "sitecustomize.py"))
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(GUARD), os.environ.get("PYTHONPATH")]))
# Google's libraries otherwise look for the cloud's metadata server.
os.environ |= {"NO_GCE_CHECK": "true", "GCE_METADATA_HOST": "127.0.0.1:9", "GCE_METADATA_IP": "127.0.0.1:9"}
os.environ |= {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1", "TF_CPP_MIN_LOG_LEVEL": "3"}
# pytest's own workers fill the cores. A test of several workers asks for them.
os.environ |= {"LOKY_MAX_CPU_COUNT": "1", "TF_NUM_INTRAOP_THREADS": "1", "TF_NUM_INTEROP_THREADS": "1"}

# A shell starts background jobs with Ctrl-C ignored, and the commands that tests interrupt would inherit
# that.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    for item in items:
        if {"real", "survey", "emulator", "strict"} & set(item.fixturenames):
            item.add_marker("slow")


def pytest_collection_finish():
    gc.freeze()  # What the tests have imported lasts to the end, so no collection need scan it.


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("EXOBEAM_TEST_FORBID_SKIPS"):
        report.outcome = "failed"
        report.longrepr = f"this test may not skip here: {report.longrepr}"
    return report


@pytest.fixture(scope="module", autouse=True)
def quick_workers():
    """A job's workers start in a moment. The tests of the workers themselves override this."""
    with mock.patch("exobeam.process_pool._new_executor", forked_executor):
        yield


@pytest.fixture(scope="session")
def real():
    """The folder of real light curves, tables and expected results."""
    folder = Path(os.environ.get("EXOBEAM_TEST_DATA") or TESTS.parent.parent / "shared/data").resolve()
    if not (folder / "kepler").is_dir():
        pytest.skip(f"the real data are not in {folder}")
    return folder


@pytest.fixture(scope="session")
def made_once(tmp_path_factory, worker_id):
    """A function that fills a folder, unless another of pytest's workers has."""
    root = tmp_path_factory.getbasetemp()
    root = root if worker_id == "master" else root.parent

    def folder_from(name, fill):
        with FileLock(root / f"{name}.lock"):
            if not (done := root / f"{name}.done").exists():
                fill(root / name)
                done.touch()
        return root / name

    return folder_from


@pytest.fixture(scope="session")
def survey(made_once):
    """Forty simulated stars of one quarter each."""
    config = exobeam.load_settings(None, ["simulation.quarters=1"])
    return made_once("survey", lambda folder: exobeam.simulate(output_dir=folder, stars=40, config=config))


@pytest.fixture
def own_survey(survey, tmp_path):
    """A copy of the survey, for a test to change."""
    return shutil.copytree(survey, tmp_path / "survey")


@pytest.fixture(scope="session")
def reference(survey, made_once):
    """The survey as one worker prepares it with the preset astronet."""
    return made_once("reference", lambda folder: prepare(survey, folder, workers=1))


@pytest.fixture(scope="session")
def dataset(survey, made_once):
    config = exobeam.load_settings(None, ["split.train=0.5", "split.val=0.3", "split.test=0.2"])
    inputs = {"events": survey / "events.csv", "data_dir": survey, "config": config}
    return made_once("dataset", lambda folder: exobeam.prepare(output_dir=folder, **inputs))


@pytest.fixture(scope="session")
def model(dataset, made_once):
    """Two small networks on the default preset's views and scalars."""
    small = "model={architecture: dense, dense_units: [8], ensemble_size: 2}"
    config = exobeam.load_settings(None, [small, "training.num_steps=40"])
    return made_once("model", lambda folder: exobeam.train(data=dataset, model_dir=folder, config=config))


@pytest.fixture(scope="session")
def emulator():
    with gcs_emulator() as url:
        os.environ["STORAGE_EMULATOR_HOST"] = url
        yield url


@pytest.fixture
def bucket(emulator):
    """A new gs:// folder."""
    return f"gs://tests/{uuid.uuid4().hex[:8]}"


@pytest.fixture
def strict():
    """Every gs:// path is in one bucket that enforces preconditions."""
    with strict_bucket() as stand_in:
        yield stand_in


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    path = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not path:
        pytest.skip("Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=path, args=["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND"]
        )
