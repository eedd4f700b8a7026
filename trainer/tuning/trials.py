"""Runs one trial as a training process, and follows it through the files that it writes."""

import logging
import math
import os
import subprocess
import sys
from typing import Any

import optuna
import tensorflow as tf
from optuna.trial import TrialState

from exobeam import storage
from exobeam.configs import Settings, load_settings
from exobeam.configs import model_layout as layout
from exobeam.configs.tuning import TuningSettings
from exobeam.errors import SettingsError

_log = logging.getLogger(__name__)
# Trials differ in their number of steps, so pruning compares them at tenths of their training.
_STAGES = 10


def slot_environments(options: TuningSettings) -> list[dict[str, str]]:
    """Returns, for each trial that may run at once, the environment variables that set its cores and GPUs."""
    threads = str(max((os.cpu_count() or 1) // options.trial_concurrency, 1))
    slots = [
        {"TF_NUM_INTRAOP_THREADS": threads, "OMP_NUM_THREADS": threads}
        for _ in range(options.trial_concurrency)
    ]
    per_trial = options.trial_gpu_number
    if per_trial is not None:
        gpu_count = len(tf.config.list_physical_devices("GPU"))
        if per_trial * len(slots) > gpu_count:
            raise SettingsError(
                f"tuning.trial_gpu_number: {len(slots)} trials at once with {per_trial} each need "
                f"{per_trial * len(slots)} GPUs, and this machine has {gpu_count}"
            )
        visible = os.environ.get("CUDA_VISIBLE_DEVICES") or ",".join(map(str, range(gpu_count)))
        gpu_ids = visible.split(",")
        for index, slot in enumerate(slots):
            slot["CUDA_VISIBLE_DEVICES"] = ",".join(gpu_ids[index * per_trial : (index + 1) * per_trial])
    return [slot | {"TF_FORCE_GPU_ALLOW_GROWTH": "true"} for slot in slots]


class RunningTrial:
    """Starts a trial's training process, and reports its progress and result to the study."""

    def __init__(
        self,
        study: optuna.Study,
        trial: optuna.Trial,
        settings: Settings,
        data: list[str],
        folder: str,
        environment: dict[str, str],
    ) -> None:
        self.study = study
        self.trial = trial
        self.metric = settings.tuning.metric
        self.folder = os.path.join(folder, "trials", f"{trial.number:04d}")
        self._reported_stage = -1
        overrides = {"evaluation.throttle_secs": 0, "training.keep_checkpoint_max": 1}
        if settings.tuning.pruning and settings.training.save_checkpoints_secs:
            # Pruning needs frequent evaluations, and only checkpoints are evaluated.
            seconds = int(settings.training.save_checkpoints_secs)
            overrides["training.save_checkpoints_secs"] = min(seconds, 10) or 1
        config = f"{self.folder}.json"
        storage.write_bytes(config, load_settings(settings, overrides).to_json())
        with open(f"{self.folder}.log", "wb") as log:
            command = [
                sys.executable,
                "-m",
                "exobeam.trainer.tuning.trial_process",
                config,
                self.folder,
                *data,
            ]
            self.process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=log, stderr=log, env=os.environ | environment
            )

    def poll(self) -> bool:
        """Reports the newest evaluation or the result to the study, and returns whether the trial is over."""
        ended = self.process.poll() is not None
        status = self._read(layout.STATUS)
        files = storage.list_folder(os.path.join(self.folder, layout.EVALUATIONS)).files
        records = [name for name in files if not name.startswith(".")]
        metrics = self._read(layout.EVALUATIONS, records[-1]).get("metrics", {}) if records else {}
        value = metrics.get(self.metric)
        if ended:
            self.stop()
            self._report_result(status, value)
            return True
        if value is None:
            return False
        total_steps = status.get("total_steps")
        # Without a step limit, each evaluation counts as a stage.
        stage = math.floor(_STAGES * metrics["step"] / total_steps) if total_steps else len(records)
        at_last_step = total_steps and stage >= _STAGES
        if stage <= self._reported_stage or at_last_step:
            return False
        return self._report_stage(stage, value)

    def _report_result(self, status: dict[str, Any], value: float | None) -> None:
        if status.get("state") == "succeeded" and value is not None:
            self.study.tell(self.trial, value)
            _log.info("Trial %d: %s %.5g with %s", self.trial.number, self.metric, value, self.trial.params)
            return
        failed = status.get("state") == "failed"
        error = status["reason"] if failed else f"it ended without a result; see {self.folder}.log"
        self.trial.set_user_attr("error", error)
        self.study.tell(self.trial, state=TrialState.FAIL)
        _log.warning("Trial %d failed: %s", self.trial.number, error)

    def _report_stage(self, stage: int, value: float) -> bool:
        """Reports an intermediate value, stops the trial if it is to be pruned, and returns whether it is."""
        self._reported_stage = stage
        self.trial.report(value, stage)
        if not self.trial.should_prune():
            return False
        self.stop()
        self.study.tell(self.trial, state=TrialState.PRUNED)
        _log.info("Trial %d was pruned at %s %.5g", self.trial.number, self.metric, value)
        return True

    def stop(self) -> None:
        self.process.kill()
        self.process.communicate()

    def _read(self, *names: str) -> dict[str, Any]:
        return storage.read_json(os.path.join(self.folder, *names))
