"""Tables of stars, as the catalogues export them and as people type them."""

import numpy as np
import pytest

from exobeam.errors import InputError
from exobeam.transforms.events.positions import row_position
from exobeam.transforms.events.star_list import read_star_list
from exobeam.transforms.events.stellar_table import StellarTable
from exobeam.transforms.star_ids import StarId
from support.tools import configured


def written(folder, content):
    (folder / "t.csv").write_text(content)
    return str(folder / "t.csv")


@pytest.mark.parametrize(
    "header", ["ID,version,GAIA,KIC,Teff,rad", "TIC,Tmag,GAIA,KIC,Teff,rad", "ID,ra,GAIA,KIC,Teff,rad"]
)
def test_the_tic_is_keyed_by_its_own_id(tmp_path, header):
    path = written(tmp_path, f"{header}\n12,9,42,757450,5800,1.5\n13,9,43,,5800,2\n")
    assert list(read_star_list(path, configured()).stars) == [("tess", 12), ("tess", 13)]
    assert StellarTable(path, configured()).get(StarId("tess", 12)).radius_solar == 1.5


@pytest.mark.parametrize(("column", "value"), [("radius", "695700"), ("logg", "27400"), ("teff", "5.8")])
def test_a_value_in_another_unit_is_named_with_its_table_and_line(tmp_path, column, value):
    row = {"radius": "1", "logg": "4.4", "teff": "5800"}
    path = written(
        tmp_path, f"star_id,radius,logg,teff\n1,1,4.4,5800\n2,{','.join((row | {column: value}).values())}\n"
    )
    with pytest.raises(InputError, match=rf"(?s)t\.csv.*{column} is not .*line 3; for example {value}"):
        StellarTable(path, configured())


def test_a_mission_is_known_through_punctuation_and_a_slip_is_reported(tmp_path):
    path = written(tmp_path, "star_id,mission\n1,tess.\n2,TESS Sector 14\n3,WASP\n4,keplr\n")
    listed = read_star_list(path, configured())
    assert [mission for mission, _ in listed.stars][:3] == ["tess", "tess", "other"]
    assert list(listed.report.reasons) == [3]


@pytest.mark.parametrize("dec", ["\u221245.5", "\u221245:30:00", "-45d30m00s", "\u201345°30\u203200\u2033"])
def test_a_declination_in_any_typography(dec):
    np.testing.assert_allclose(row_position({"radeg": 10.0, "decdeg": dec}), (10, -45.5))
