"""The report's list of transits that a search saw only once."""

from exobeam import storage
from exobeam.configs import Settings
from exobeam.pipelines.report.dataset import read_csv
from exobeam.transforms.events.known import read_known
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
    rows = sorted(read_csv(singles_path), key=lambda row: -float(row["snr"]))
    if not rows:
        return []
    star_ids = {int(row["star_id"]) for row in rows}
    known = [
        signal
        for table in settings.paths.known
        for signal in read_known(table, settings)
        if signal.star.id in star_ids
    ]
    for row in rows:
        star = StarId(row["mission"], int(row["star_id"]))
        epoch = from_zero(float(row["epoch_bjd"]), 0.0)
        duration_days = float(row["duration_hours"]) / 24
        match = known_single(epoch, duration_days, [signal for signal in known if signal.is_on(star)])
        row |= {"star": str(star), "known_as": match.name if match else ""}
    return rows
