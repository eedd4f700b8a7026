"""The NASA Exoplanet Archive's tables, by short name."""

from exobeam.errors import InputError, did_you_mean
from exobeam.pipelines.download.http import Client, FetchError

TABLE_NAMES = {
    "dr24-tce": "q1_q17_dr24_tce",
    "dr25-tce": "q1_q17_dr25_tce",
    "dr25-koi": "q1_q17_dr25_koi",
    "koi": "cumulative",
    "toi": "toi",
}
# The archive promises no order unless the query sorts, and a split by event depends on the rows' order.
_SORTED_BY = {
    "q1_q17_dr24_tce": "kepid,tce_plnt_num",
    "q1_q17_dr25_tce": "kepid,tce_plnt_num",
    "q1_q17_dr25_koi": "kepoi_name",
    "cumulative": "kepoi_name",
    "toi": "toi",
}


def query_for(name: str, *, sort: bool) -> str:
    """Return the query for a whole table, given its short name or its name in the archive."""
    table = TABLE_NAMES.get(name.replace("_", "-"), name)
    if table not in TABLE_NAMES.values():
        raise InputError(
            f"there is no table {name}; there are {', '.join(TABLE_NAMES)}.{did_you_mean(name, TABLE_NAMES)}"
        )
    return f"select * from {table}" + (f" order by {_SORTED_BY[table]}" if sort else "")


def fetch_table(client: Client, url: str, name: str, query: str) -> bytes:
    params = {"query": query, "format": "csv"}
    body = client.get(url, params=params, read_timeout_secs=client.settings.table_timeout_secs)
    # TAP reports an error as XML, with status 200.
    if body.lstrip().startswith(b"<") or body.count(b"\n") < 2 or not body.endswith(b"\n"):
        raise FetchError(
            f"{url} did not send the whole table {name}: {body[:300].decode(errors='replace')!r}"
        )
    return body
