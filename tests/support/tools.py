"""Small things that many tests do."""

import csv
import io
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import exobeam
from exobeam import storage
from exobeam.transforms.lightcurves.file_index import FileIndex
from exobeam.transforms.lightcurves.reading import read_light_curve
from exobeam.transforms.records.example import decode_example
from exobeam.transforms.records.tfrecord import read_records
from exobeam.transforms.star_ids import StarId
from support.forked import ForkedCommand

ROOT = Path(__file__).parents[2]


def configured(*overrides, preset=None):
    return exobeam.load_settings(preset, overrides)


def start(*arguments, **options):
    """Start `exobeam`. Any of Popen's options but `cwd` and `env` gives it a new interpreter."""
    if options.keys() <= {"cwd", "env"}:
        return ForkedCommand(list(map(str, arguments)), **options)
    command = [sys.executable, "-m", "exobeam", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)


def command(*arguments, status=0, **options):
    """Run `exobeam`, and return its stdout and stderr."""
    process = start(*arguments, **options)
    out, err = process.communicate(timeout=600)
    assert process.returncode == status, err
    assert "Traceback" not in err
    return out, err


def run(*arguments, **options):
    """Run any program that must succeed, and return its stdout."""
    done = subprocess.run(list(map(str, arguments)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def flags(**values):
    """`data_dir=x` as `--data-dir x`; `set` takes a list."""
    pairs = [("--set", x) for x in values.pop("set", ())]
    pairs += [(f"--{name.replace('_', '-')}", value) for name, value in values.items()]
    return [word for pair in pairs for word in pair]


def wait_until(condition, process=None):
    deadline = time.monotonic() + 300
    while not condition():
        assert process is None or process.poll() is None, process.communicate()
        assert time.monotonic() < deadline
        time.sleep(0.01)


def shard_bytes(folder):
    names = storage.list_folder(str(folder)).files
    return {name: storage.read_bytes(storage.join(str(folder), name)) for name in names if "-of-" in name}


def examples_in(folder, split="*"):
    return [
        decode_example(record)
        for path in sorted(Path(folder).glob(f"{split}-*-of-*"))
        for record in read_records(str(path))
    ]


def by_event(folder, split="*"):
    return {example["event_id"][0].decode(): example for example in examples_in(folder, split)}


def csv_rows(path):
    lines = storage.read_bytes(str(path)).decode("utf-8-sig")
    return list(csv.DictReader(line for line in io.StringIO(lines) if not line.startswith("#")))


def write_rows(path, rows):
    with open(path, "w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


def upload(folder, target):
    for name in storage.walk(str(folder)):
        storage.copy(str(Path(folder, name)), storage.join(target, name))
    return target


def curve_of(folder, star_id, settings, **options):
    index = FileIndex(str(folder), {star_id}, settings.light_curves)
    star = StarId(index.mission_of(star_id), star_id)
    return read_light_curve(star, index.files(star), settings.light_curves, settings.limits, **options)


def code_blocks(page, language):
    """The examples on a page of the manual."""
    return re.findall(rf"(?s)```{language}\n(.*?)```", (ROOT / page).read_text())


def lend_kernels(site):
    """Give an installed copy the checkout's compiled kernels, which numba accepts if the dates match."""
    own = Path(exobeam.__file__).parent
    for cached in own.glob("transforms/*/__pycache__/*.nb[ic]"):
        target = site / "exobeam" / cached.relative_to(own)
        target.parent.mkdir(exist_ok=True)
        shutil.copy(cached, target)
        name = f"{cached.name.partition('.')[0]}.py"
        shutil.copystat(cached.parent.parent / name, target.parent.parent / name)


def as_scored(candidates, path):
    """Write the table with the durations that its model was given."""
    return write_rows(
        path, [x | {"duration_hours": x["vetting_duration_hours"]} for x in csv_rows(candidates)]
    )
