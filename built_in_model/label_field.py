"""Labels what the search found in the survey's field, by the catalogues that say what each star is.

It is run in build.sh's folder. Stars with a TOI are left out, so no event here is a known planet.
"""

import csv
from pathlib import Path

from exobeam.transforms.ephemeris import relate

Row = dict[str, str]


def read_rows(path: str) -> list[Row]:
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def label(event: Row, answer: Row) -> str:
    """Returns EB for an event at a binary's period or a harmonic, and NTP for variability or noise."""
    periods = float(event["period_days"]), float(answer["period_days"] or "nan")
    return "EB" if relate(*periods, tolerance=0.01, highest_multiple=4).holds else "NTP"


def main() -> None:
    answers = {
        x["star_id"]: x for x in read_rows("survey/answers.csv") if x["set"] == "field" and not x["toi"]
    }
    events = [x for x in read_rows("field_search/events.csv") if x["star_id"] in answers]
    with Path("field_events.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, [*events[0], "label"])
        writer.writeheader()
        writer.writerows(x | {"label": label(x, answers[x["star_id"]])} for x in events)
    # Signals are injected into variable stars too, or variability alone would count against a planet.
    with_events = {x["star_id"] for x in events}
    hosts = [star for star, x in answers.items() if x["kind"] != "binary" and star not in with_events]
    Path("field_stars.txt").write_text("".join(f"TIC {star}\n" for star in hosts))


if __name__ == "__main__":
    main()
