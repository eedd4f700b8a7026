"""Submits `exobeam train` to Vertex AI as a custom job. Flags that it does not know go to `train`."""

import argparse
import json
import subprocess
import tempfile
from typing import Any


def job_spec(options: argparse.Namespace, train_flags: list[str]) -> dict[str, Any]:
    """Returns a CustomJobSpec. Vertex AI gives each machine TF_CONFIG, and OUTPUT/model/ as AIP_MODEL_DIR."""
    command = ["python", "-m", "exobeam.trainer.task"]
    container = {"imageUri": options.image, "command": command, "args": train_flags}

    def pool(count: int, gpus: int) -> dict[str, Any]:
        machine = {"machineType": options.machine_type}
        if gpus:
            machine |= {"acceleratorType": options.gpu_type, "acceleratorCount": gpus}
        return {"machineSpec": machine, "replicaCount": count, "containerSpec": container} if count else {}

    # A pool's place gives its role: the chief, workers, parameter servers, and the evaluator.
    pools = [pool(1, options.gpus), pool(options.workers, options.gpus), {}, pool(options.evaluators, 0)]
    while not pools[-1]:
        pools.pop()
    return {"workerPoolSpecs": pools, "baseOutputDirectory": {"outputUriPrefix": options.output}}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    for name in ("project", "region", "image", "output"):
        parser.add_argument(f"--{name}", required=True)
    parser.add_argument("--machine-type", default="n1-standard-8")
    parser.add_argument("--gpus", type=int, default=0, help="on each machine that trains")
    parser.add_argument("--gpu-type", default="NVIDIA_TESLA_T4")
    parser.add_argument("--workers", type=int, default=0, help="machines that train beside the chief")
    parser.add_argument("--evaluators", type=int, default=0, choices=(0, 1))
    options, train_flags = parser.parse_known_args()
    if not (options.project and options.region and options.image and options.output.startswith("gs://")):
        parser.error("give PROJECT, REGION, IMAGE, and a gs:// folder as OUT")
    with tempfile.NamedTemporaryFile("w", suffix=".yaml") as config:
        json.dump(job_spec(options, train_flags), config)  # JSON is also YAML.
        config.flush()
        place = f"--project={options.project}", f"--region={options.region}"
        create = "gcloud", "ai", "custom-jobs", "create", "--display-name=exobeam-train"
        raise SystemExit(subprocess.call([*create, *place, f"--config={config.name}"]))


if __name__ == "__main__":
    main()
