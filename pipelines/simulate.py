"""`exobeam simulate`: a seeded survey as Kepler-format FITS files and a TCE table."""

from collections import Counter
from dataclasses import dataclass

from exobeam import storage, text
from exobeam.configs import Config
from exobeam.configs.loading import load_with_arguments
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
    """The result of `simulate`.

    Attributes:
        data_dir: the folder of light curves.
        events: the path of the TCE table.
        stars: how many stars were simulated.
        labels: how many events have each label.
    """

    data_dir: str
    events: str
    stars: int
    labels: dict[str, int]


def simulate(
    *, output_dir: storage.PathLike, stars: int | None = None, seed: int | None = None, config: Config = None
) -> Survey:
    """Simulate a survey of planets, eclipsing binaries, variable stars and junk.

    The light curves are written as Kepler-format FITS files in MAST's folder layout, and their labelled
    events as a TCE table, events.csv.

    Args:
        output_dir: the folder for the light curves and the table.
        stars: how many stars to simulate; the setting `simulation.stars` by default.
        seed: the random seed; the setting `simulation.seed` by default. The same seed gives the same files.
        config: a preset's name, a config file or `Settings`; the default settings if omitted.

    Returns:
        The paths to pass to `prepare`, and the counts of stars and labels.

    Raises:
        InputError: the settings cannot be used, or the folder holds an events.csv that is not simulated.

    Example:
        >>> survey = exobeam.simulate(output_dir="survey", stars=100)
        >>> exobeam.prepare(events=survey.events, data_dir=survey.data_dir, output_dir="dataset")
    """
    options = load_with_arguments(config, {"simulation.stars": stars, "simulation.seed": seed}).simulation
    folder = storage.canonical(output_dir)
    table = storage.join(folder, "events.csv")
    if storage.exists(table) and storage.read_range(table, 0, len(_NOTICE)) != _NOTICE:
        raise InputError(f"{table} is not a simulated table and would be replaced: choose another folder")
    # The table is removed first and written last, so that it never describes a half-made survey.
    storage.remove(table)
    rows = []
    labels: Counter[str] = Counter()
    with progress("Simulating", options.stars) as advance:
        for index in range(options.stars):
            simulated = simulate_star(index, options.quarters, options.seed)
            paths = [
                storage.join(folder, *archive_path(simulated.star, piece)) for piece, _ in simulated.quarters
            ]
            star_folder = paths[0].rpartition("/")[0]
            # An earlier survey in this folder may have given the star other quarters.
            for name in storage.list_folder(star_folder).files:
                if name.startswith(f"kplr{simulated.star.id:09d}-"):
                    storage.remove(storage.join(star_folder, name))
            for path, (piece, quality) in zip(paths, simulated.quarters, strict=True):
                storage.write_bytes(path, to_fits(simulated.star, piece, quality), durable=False)
            for number, event in enumerate(simulated.events, 1):
                rows.append(
                    (
                        simulated.star.id,
                        number,
                        round(event.ephemeris.period_days, 7),
                        round(event.ephemeris.epoch, 5),
                        round(24 * event.ephemeris.duration_days, 4),
                        round(event.depth_ppm, 1),
                        event.label,
                        event.truth,
                        1,
                    )
                )
                labels[event.label] += 1
            advance()
    storage.write_bytes(table, _NOTICE + text.to_csv(_COLUMNS, rows))
    return Survey(folder, table, options.stars, dict(sorted(labels.items())))
