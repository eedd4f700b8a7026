"""Known signals are named, and one signal on two stars is traced to its source."""

import gzip

import numpy as np
import pytest

from exobeam.transforms.ephemeris import Ephemeris
from exobeam.transforms.events.known import CataloguedSignal, read_known
from exobeam.transforms.star_ids import StarId
from exobeam.transforms.vetting.matching import contaminations, ephemerides_match, known_as
from support.tools import configured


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
    assert (found.times_deeper, found.separation_arcsec) == pytest.approx((1000, 12))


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

    assert len(contaminations(draw(range(35_000)), draw(range(50_000, 70_000)))) < 70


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
