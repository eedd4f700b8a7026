"""Text as people save it."""

import pytest

from exobeam import text
from exobeam.errors import InputError

TABLE = "# M\xfcller\u2019s stars, \xb15 ppm\nstar_id;period_days\n#####-----\nKIC\xa0757450;8,88\n"


@pytest.mark.parametrize(
    "content", [TABLE, "757450\n", "time,flux\n" + "1.5,2.5\n" * 5000 + "# caf\xe9\n"], ids=range(3)
)
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
def test_every_encoding_gives_the_same_text(content, encoding):
    assert text.decode(content.replace("\n", "\r\n").encode(encoding), "a file") == content


def test_one_sign_in_utf_8_is_not_taken_for_windows_letters():
    table = "star_id,radius_solar,teff_k,logg,ra_deg,dec_deg\n25155310,1.27,5800,4.28,63.37,\u221269.2268\n"
    assert text.decode(table.encode(), "a file") == table


def test_bytes_in_none_of_them_are_refused():
    with pytest.raises(InputError, match=r"stars\.txt is not text in UTF-8"):
        text.decode(b"\x81\x8d\x90", "stars.txt")
