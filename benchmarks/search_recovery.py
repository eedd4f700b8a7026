"""`exobeam completeness` on the real stars of both missions: simulated planets found, and false alarms."""

import csv
import tempfile
from itertools import pairwise
from pathlib import Path

import common  # First: it limits BLAS to one thread.

# isort: split
import exobeam

# By survey: planets a star, their longest period, and depths that straddle the threshold.
SURVEYS = {
    "kepler_survey": (3, 100, [30, 600]),
    "tess_sector1": (8, 12, [200, 3000]),
    "tglc_survey": (2, 20, [400, 5000]),
}
SNR_EDGES = (5, 7, 8, 10, 15, 1e9)


def main() -> None:
    data = common.data_folder()
    print(
        "SIMULATED planets with two transits or more, recovered, by expected signal-to-noise from",
        SNR_EDGES[:-1],
    )
    for name, (per_star, longest, depths) in SURVEYS.items():
        injection = {"per_star": per_star, "period_days": [0.5, longest], "depth_ppm": depths}
        with tempfile.TemporaryDirectory() as folder:
            config = exobeam.load_settings(None, {"injection": injection})
            totals = exobeam.completeness(data_dir=data / name, output_dir=folder, config=config).manifest
            rows = list(csv.DictReader(Path(folder, "injections.csv").read_text().splitlines()))
        assert totals
        cells = []
        for low, high in pairwise(SNR_EDGES):
            own = [x for x in rows if int(x["transits"]) > 1 and low <= float(x["expected_snr"]) < high]
            cells.append(f"{sum(x['outcome'] == 'recovered' for x in own)} of {len(own)}")
        alarms = f"{totals.false_alarms} false alarms in {totals.counts.examples} inverted curves"
        print(f"  {name}:", " | ".join(cells), "|", alarms, flush=True)


if __name__ == "__main__":
    main()
