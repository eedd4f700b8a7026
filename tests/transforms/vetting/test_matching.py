"""Known signals are named, and one signal on two stars is traced to its source."""

import gzip
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

import exobeam
from exobeam.transforms.ephemeris import Ephemeris
from exobeam.transforms.events.known import CataloguedSignal, read_known
from exobeam.transforms.simulation.signals import inject
from exobeam.transforms.star_ids import StarId
from exobeam.transforms.vetting.contamination import contaminations, ephemerides_match
from exobeam.transforms.vetting.matching import known_as
from support.tools import configured, csv_rows
from support.vetting import PLANET, noise


def share_matching(pairs):
    return ephemerides_match(Ephemeris(*pairs.T[:2], np.nan), Ephemeris(*pairs.T[2:], np.nan)).mean()


def signal(star, period, epoch=10.0, depth=100.0, arcsec=np.nan):
    return CataloguedSignal(
        f"on {star}",
        StarId("kepler", star),
        Ephemeris(period, epoch, 0.1),
        depth,
        290.0,
        45 + arcsec / 3600,
        14.0,
    )


@pytest.mark.parametrize(
    ("period", "epoch", "ratio"),
    [(5.01, 10.0, 1.0), (10.0, 15.0, 2), (2.5, 10.0, 0.5), (10.04, 12.0, None), (7.0, 10.0, None)],
)
def test_the_same_star_at_a_simple_ratio_but_not_a_neighbour_in_resonance(period, epoch, ratio):
    match = known_as(Ephemeris(period, epoch, 0.1), epoch + period * np.arange(3), (), [signal(1, 5.0)])
    assert (match and match[1]) == ratio


@pytest.mark.parametrize("epoch", [10.0, 12.0, 14.0])
def test_a_fifth_of_a_known_period_matches_whichever_transit_comes_first(epoch):
    times = epoch + 2.001 * np.arange(6)
    assert known_as(Ephemeris(2.001, epoch, 0.1), times, (), [signal(1, 10.0)])[1] == 0.2


def test_the_deeper_of_two_near_stars_is_the_source():
    binary = signal(1, 3.0, depth=1e5, arcsec=0)
    events = [
        signal(2, 6.0, 13.0, arcsec=12),
        signal(3, 3.0, 11.1, arcsec=12),
        signal(4, 3.0, depth=9e4, arcsec=9000),
    ]
    ((at, found),) = contaminations(events, [binary]).items()
    assert (at, found.other) == (0, binary)
    assert (found.times_more_light, found.separation_arcsec) == pytest.approx((1000, 12))


def test_a_deeper_dip_on_a_much_fainter_star_is_not_the_source():
    bright, faint = replace(signal(1, 3.0, depth=4e3, arcsec=0), magnitude=9.0), signal(2, 3.0, 10, 2e4, 30)
    found = contaminations([bright, faint], [bright, faint])
    assert [found[x].times_more_light for x in (0, 1)] == pytest.approx([0.05, 20])


def test_a_loose_match_between_neighbours_in_a_crowd_is_chance():
    event, neighbour = signal(1, 3.0, arcsec=0), signal(2, 3.005, 10.2, 1e5, 40)
    crowd = [signal(x, 7 + x / 17.3, arcsec=x) for x in range(3, 30)]
    assert contaminations([event], [neighbour]) and not contaminations([event], [neighbour, *crowd])


@pytest.mark.long
def test_the_toi_and_koi_tables_reject_their_false_positives_and_hardly_any_confirmed_planet(real):
    tables = (str(real / f"tables/{name}.csv") for name in ("koi_cumulative", "toi_archive"))
    known = [x for table in tables for x in read_known(table, configured()) if x.can_be_folded]
    limit = configured().vetting.limits.contamination
    rejected = [
        known[at].label for at, x in contaminations(known, known).items() if x.times_more_light > limit
    ]
    assert sum(label in ("CONFIRMED", "CP", "KP") for label in rejected) <= 2
    assert rejected.count("FALSE POSITIVE") > 800


@pytest.mark.parametrize(
    ("other", "own_position_in", "verdict", "name"),
    [
        ("kepler,290.0,45.001,2600", "events", "planet_candidate", "Other"),
        ("kepler,290.0,45.001,9000", "stellar", "planet_candidate", "Other"),
        ("tess,290.0,45.01,2600", "events", "planet_candidate", ""),
        ("tess,290.0,45.01,9000", "events", "off_target", ""),
        ("tess,110.0,-40.0,9000", "nothing", "off_target", ""),
        ("tess,110.0,-40.0,9000", "stellar", "planet_candidate", ""),
        ("tess,110.0,-40.0,9000", "known", "planet_candidate", ""),
    ],
    ids=[
        "own KIC id",
        "own KIC id, deeper",
        "like neighbour",
        "deep neighbour",
        "unplaced",
        "far",
        "far too",
    ],
)
def test_the_test_contamination_uses_any_position_that_is_given(
    tmp_path, other, own_position_in, verdict, name
):
    piece = inject(noise(days=27), PLANET)
    (tmp_path / "curves").mkdir()
    columns = np.transpose([piece.time + 2459000, piece.flux])
    np.savetxt(tmp_path / "curves/TIC 1.csv", columns, delimiter=",", header="bjd,flux", comments="")
    place = {x: "19:20:00,+45:00:00" if x == own_position_in else "," for x in ("events", "stellar", "known")}
    header, ephemeris = "star_id,period_days,epoch_bjd,duration_hours,mission,ra,dec", "3.7,2459001.3,2.7"
    tables = {
        "events": f"{header}\n1,{ephemeris},tess,{place['events']}\n",
        "stellar": f"star_id,radius_solar,ra,dec\nTIC 1,1.0,{place['stellar']}\n",
        "known": f"{header},depth_ppm,name\n777,{ephemeris},{other},Other\n"
        f"1,50.1,2459030,3,tess,{place['known']},100,Outer\n",
    }
    for table, text in tables.items():
        (tmp_path / f"{table}.csv").write_text(text)
    paths = {table: tmp_path / f"{table}.csv" for table in tables}
    config = configured("vetting.score=false")
    exobeam.vet(data_dir=tmp_path / "curves", output_dir=tmp_path / "out", config=config, workers=1, **paths)
    (row,) = csv_rows(tmp_path / "out/candidates.csv")
    assert (row["verdict"], row["known_as"]) == (verdict, name)
    assert row["reasons"].startswith("contamination ") == (verdict == "off_target")


@pytest.mark.long
def test_few_of_35000_unrelated_events_match_20000_by_chance():
    random = np.random.default_rng(0)

    def draw(stars):
        return [
            CataloguedSignal(
                "",
                StarId("kepler", x),
                Ephemeris(10 ** random.uniform(-0.3, 2.7), random.uniform(0, 500), 0.1),
                10 ** random.uniform(1, 5),
                random.uniform(283, 297),
                random.uniform(39, 50),
                14.0,
            )
            for x in stars
        ]

    assert len(contaminations(draw(range(35_000)), draw(range(50_000, 70_000)))) < 40


def test_coughlins_pairs_match_and_no_longer_do_one_percent_off(real):
    def rows(name):
        with gzip.open(real / f"dr25/ephemeris_match/{name}.txt.gz", "rt") as file:
            return [line.split() for line in file if not line.startswith("#")]

    zeros = {"TCEInput": 2454833, "KOIInput": 2454900, "KEBInput": 2400000}
    listed = {x[0]: (float(x[2]), float(x[3]) + zero) for name, zero in zeros.items() for x in rows(name)}
    pairs = np.array(
        [[*listed[x[0]], *listed[x[2]]] for x in rows("Results-Final") if {x[0], x[2]} <= listed.keys()]
    )
    assert len(pairs) == 1370 and share_matching(pairs) >= 0.95
    for member in (0, 2):
        for factor in (0.99, 1.01):
            assert share_matching(pairs * np.where(np.arange(4) == member, factor, 1)) < 0.01


@pytest.mark.parametrize(
    ("table", "star", "name"),
    [
        ("toi_archive", 25155310, "TOI 114.01"),
        ("toi_exofop_2025", 231663901, "TOI 101.01"),
        ("koi_cumulative", 11442793, "K00351.01"),
        ("dr24_tce", 757450, "TCE 757450_1"),
    ],
)
def test_catalogues_keep_their_own_names(real, table, star, name):
    own = {
        x.name: x for x in read_known(str(real / f"tables/{table}.csv"), configured()) if x.star.id == star
    }
    assert own[name].depth_ppm > 1000


def test_a_list_of_names_and_periods_is_enough(tmp_path):
    (tmp_path / "k.csv").write_text("name,star_id,period_days\nMine b,TIC 7,5.0\n")
    (known,) = read_known(str(tmp_path / "k.csv"), configured())
    assert known_as(Ephemeris(5.01, 3.0, 0.1), [3.0], (), [known]) == (known, 1.0) and known.name == "Mine b"
    assert not contaminations([signal(1, 5.0)], [known])


def test_an_artefact_on_every_star_is_matched_in_bounded_memory():
    events = [signal(star, 2.5, depth=100.0 + star, arcsec=star * 20.0) for star in range(1500)]
    tracemalloc.start()
    matched = contaminations(events, events)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    # The 2 million pairs, all at once, would take three times as much.
    assert matched[5].other.star.id == 9 and peak < 150e6
