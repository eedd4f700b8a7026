"""Reading a light curve from text, beside pyarrow alone and beside the same light curve in FITS."""

import tempfile
from functools import partial
from pathlib import Path

import common  # First: it limits BLAS to one thread.

# isort: split
from astropy.table import Table
from pyarrow import csv

from exobeam.configs import Settings
from exobeam.transforms.lightcurves.reading import read_piece


def main() -> None:
    settings, path = Settings(), min((common.data_folder() / "tess").glob("*413248763*"))
    read = partial(read_piece, settings=settings.light_curves, limits=settings.limits, mission="tess")
    table, as_fits = Table.read(path, 1), common.cpu_seconds(partial(read, str(path)), 20)
    with tempfile.TemporaryDirectory() as folder:
        for columns in (["TIME", "PDCSAP_FLUX", "PDCSAP_FLUX_ERR"], table.colnames):
            table[columns].write(text := Path(folder, f"{len(columns)}.csv"))
            ours, peer = (common.cpu_seconds(partial(x, str(text)), 20) for x in (read, csv.read_csv))
            times = f"{1e3 * ours:.1f} ms; pyarrow {1e3 * peer:.1f} ms; FITS {1e3 * as_fits:.1f} ms"
            print(f"{len(table):,} rows of {len(columns)} columns: {times}; ratio {ours / peer:.2f}")


if __name__ == "__main__":
    main()
