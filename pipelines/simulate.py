"""`exobeam simulate`: a seeded survey as Kepler-format FITS files and a TCE table."""

from collections import Counter
from dataclasses import dataclass

from exobeam import storage, text
from exobeam.configs import Config
from exobeam.configs.loading import with_flags
from exobeam.errors import InputError
from exobeam.progress import progress
from exobeam.transforms.simulation.kepler_fits import archive_path, to_fits
from exobeam.transforms.simulation.survey import simulate_star

_COLUMNS = (
    *("kepid", "tce_plnt_num", "tce_period", "tce_time0bk", "tce_duration", "tce_depth"),
    *("av_training_set", "simulated_truth", "simulated"),
)
_NOTICE = b"# Simulated by exobeam. No star or event in this table is real.\n"


@dataclass(frozen=True)
class Survey:
    data_dir: str
    events: str
    stars: int
    labels: dict[str, int]


def simulate(
    *, output_dir: storage.PathLike, stars: int | None = None, seed: int | None = None, config: Config = None
) -> Survey:
    """Write planets, eclipsing binaries, variable stars and junk, in MAST's folder layout."""
    options = with_flags(config, {"simulation.stars": stars, "simulation.seed": seed}).simulation
    folder = storage.canonical(output_dir)
    table = storage.join(folder, "events.csv")
    if storage.exists(table) and storage.read_range(table, 0, len(_NOTICE)) != _NOTICE:
        raise InputError(f"{table} is not a simulated table and would be replaced: choose another folder")
    storage.remove(table)  # Written last, so that it never describes a half-made survey.
    rows = []
    with progress("Simulating", options.stars) as advance:
        for index in range(options.stars):
            made = simulate_star(index, options.quarters, options.seed)
            paths = [storage.join(folder, *archive_path(made.star, piece)) for piece, _ in made.quarters]
            star_folder = paths[0].rpartition("/")[0]
            for name in storage.list_folder(star_folder).files:
                if name.startswith(f"kplr{made.star.id:09d}-"):
                    storage.remove(storage.join(star_folder, name))
            for path, (piece, quality) in zip(paths, made.quarters, strict=True):
                storage.write_bytes(path, to_fits(made.star, piece, quality), durable=False)
            for number, event in enumerate(made.events, 1):
                timing = event.ephemeris
                numbers = (
                    round(timing.period_days, 7),
                    round(timing.epoch, 5),
                    round(24 * timing.duration_days, 4),
                )
                rows.append(
                    (made.star.id, number, *numbers, round(event.depth_ppm, 1), event.label, event.truth, 1)
                )
            advance()
    storage.write_bytes(table, _NOTICE + text.to_csv(_COLUMNS, rows))
    return Survey(folder, table, options.stars, dict(sorted(Counter(row[6] for row in rows).items())))
