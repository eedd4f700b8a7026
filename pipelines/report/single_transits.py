"""The report's list of transits that a search saw only once."""

from exobeam import storage
from exobeam.configs import Settings
from exobeam.errors import InputError
from exobeam.transforms.events.known import read_known
from exobeam.transforms.files import read_rows
from exobeam.transforms.jobs.outputs.candidates import CANDIDATES
from exobeam.transforms.jobs.outputs.search import EVENTS, SINGLES
from exobeam.transforms.star_ids import StarId
from exobeam.transforms.times import from_zero
from exobeam.transforms.vetting.matching import known_single


def read_single_transits(path: str, settings: Settings) -> list[dict[str, str]]:
    """Return the single transits of the run that wrote the table at `path`, strongest first.

    Each is matched against the tables of known signals. The list is empty unless `search` or `find` wrote
    the table.
    """
    folder, _, name = path.rpartition("/")
    singles_path = storage.join(folder, SINGLES)
    if name not in (CANDIDATES, EVENTS) or not storage.exists(singles_path):
        return []
    rows = read_rows(singles_path)
    try:
        rows.sort(key=lambda row: -float(row["snr"]))
        places = [
            (StarId(x["mission"], int(x["star_id"])), float(x["epoch_bjd"]), float(x["duration_hours"]))
            for x in rows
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
    for row, (star, epoch_bjd, hours) in zip(rows, places, strict=True):
        match = known_single(from_zero(epoch_bjd, 0.0), hours / 24, [x for x in known if x.is_on(star)])
        row |= {"star": str(star), "known_as": match.name if match else ""}
    return rows
