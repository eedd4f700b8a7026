"""The report's list of transits that a search saw only once."""

from collections import Counter

from exobeam import storage
from exobeam.configs import Settings
from exobeam.errors import InputError
from exobeam.transforms.events.known import read_known
from exobeam.transforms.files import read_rows
from exobeam.transforms.jobs.outputs.candidates import CANDIDATES, SINGLE_TRANSIT
from exobeam.transforms.jobs.outputs.search import EVENTS, SINGLES
from exobeam.transforms.star_ids import StarId
from exobeam.transforms.times import from_zero
from exobeam.transforms.vetting.matching import known_single
from exobeam.transforms.vetting.rows import Row

_NUMBERS = ("epoch_bjd", "duration_hours", "depth_ppm", "snr", "min_period_days")


def read_single_transits(path: str, settings: Settings) -> list[Row]:
    """Return, as rows of the ranking, the single transits of the run that wrote the table at `path`.

    Each is matched against the tables of known signals. The list is empty unless `search` or `find` wrote
    the table.
    """
    folder, _, name = path.rpartition("/")
    singles_path = storage.join(folder, SINGLES)
    if name not in (CANDIDATES, EVENTS) or not storage.exists(singles_path):
        return []
    rows: list[Row] = read_rows(singles_path)
    try:
        for row in rows:
            row |= {name: float(row[name]) for name in _NUMBERS}
        rows.sort(key=lambda row: -row["snr"])
        places = [
            (StarId(x["mission"], int(x["star_id"])), x["epoch_bjd"], x["duration_hours"]) for x in rows
        ]
    except (KeyError, ValueError) as error:
        raise InputError(f"{singles_path} is no longer as the search wrote it: {error!r}") from None
    if not rows:
        return []
    star_ids = {int(row["star_id"]) for row in rows}
    known = [
        signal
        for table in settings.paths.known
        for signal in read_known(table, settings)
        if signal.star.id in star_ids
    ]
    seen = Counter[str]()
    for row, (star, epoch_bjd, hours) in zip(rows, places, strict=True):
        match = known_single(from_zero(epoch_bjd, 0.0), hours / 24, [x for x in known if x.is_on(star)])
        row |= {"star": str(star), "known_as": match.name if match else "", "verdict": SINGLE_TRANSIT}
        # Its day names a single transit, so that a later run gives it the same id.
        row["event_id"] = f"{star.id}_single_{epoch_bjd:.0f}"
        row["event_id"] += "b" * seen[row["event_id"]]
        seen[row["event_id"].rstrip("b")] += 1
    return rows
