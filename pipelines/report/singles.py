"""The report's list of transits that a search saw only once."""

from exobeam import storage
from exobeam.configs import Settings
from exobeam.pipelines.report.dataset import read_csv
from exobeam.transforms.outputs.candidates import CANDIDATES
from exobeam.transforms.outputs.search import EVENTS, SINGLES
from exobeam.transforms.star_ids import StarId
from exobeam.transforms.times import from_zero
from exobeam.transforms.vetting.known import read_known
from exobeam.transforms.vetting.matching import known_single


def single_transits_beside(path: str, settings: Settings) -> list[dict[str, str]]:
    """If `path` is the table of a search or of `find`, that run's single transits, strongest first."""
    folder, _, name = path.rpartition("/")
    if name not in (CANDIDATES, EVENTS) or not storage.exists(singles := storage.join(folder, SINGLES)):
        return []
    rows = sorted(read_csv(singles), key=lambda row: -float(row["snr"]))
    wanted = {int(row["star_id"]) for row in rows}
    known = [
        x
        for table in settings.paths.known
        if rows
        for x in read_known(table, settings)
        if x.star.id in wanted
    ]
    for row in rows:
        star = StarId(row["mission"], int(row["star_id"]))
        epoch, days = from_zero(float(row["epoch_bjd"]), 0.0), float(row["duration_hours"]) / 24
        match = known_single(epoch, days, [x for x in known if x.is_on(star)])
        row |= {"star": str(star), "known_as": match.name if match else ""}
    return rows
