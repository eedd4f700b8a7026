"""A stand-in for the public mirror, MAST and the Exoplanet Archive."""

import re
import time
from collections import Counter, defaultdict
from urllib.parse import parse_qsl, urlsplit
from xml.sax.saxutils import escape

from support.servers import serving

FITS = b"SIMPLE  =".ljust(2880)
# Each tree's root on the mirror and at MAST.
ROOTS = {
    "kepler": ("kepler/public/lightcurves/", "pub/kepler/lightcurves/"),
    "k2": ("k2/public/lightcurves/", "pub/k2/lightcurves/"),
    "tess": ("tess/public/tid/", "missions/tess/tid/"),
    "tess-spoc": ("mast/hlsp/tess-spoc/", "hlsps/tess-spoc/"),
    "qlp": ("mast/hlsp/qlp/", "hlsps/qlp/"),
}


class Archive:
    """Serves the mirror's and MAST's layouts. Each request first meets each of `faults` in turn."""

    def __init__(self, files=(), faults=(), table=b"", page_size=3):
        self.files, self.folders = {}, defaultdict(set)
        self.faults, self.table, self.page_size = faults, table, page_size
        self.requests = Counter()
        self.add(dict(files))

    def add(self, files):
        """Each name starts with a key of `ROOTS`."""
        for name, data in files.items():
            tree, below = name.split("/", 1)
            for path in (root + below for root in ROOTS[tree]):
                self.files[path], folder = data, ""
                for part in re.findall("[^/]+/?", path):
                    self.folders[folder].add(part)
                    folder += part

    def respond(self, request):
        self.requests[request.path] += 1
        fault = dict(enumerate(self.faults, 1)).get(self.requests[request.path])
        path = urlsplit(request.path).path[1:]
        query = dict(parse_qsl(urlsplit(request.path).query))
        if fault in (429, 502):
            return request.reply(fault, headers={"Retry-After": 0})
        if fault == "maintenance":
            return request.reply(200, b'<h1>Back soon</h1><a href="https://example.org/">News</a>')
        if fault == "stall":
            return time.sleep(0.6)
        body = (
            self.table
            if path == "tap"
            else self.listing(query)
            if query
            else self.files.get(path) or self.index(path)
        )
        if fault == "short":
            return request.reply(200, body[:100], {"Content-Length": len(body) if query else 100})
        return request.reply(200 if body else 404, body)

    def below(self, prefix):
        return sorted(self.folders.get(prefix, ()))

    def index(self, path):
        return "".join(f'<a href="{name}">' for name in self.below(path)).encode()

    def listing(self, query):
        prefix, at = query["prefix"], int(query.get("continuation-token", 0))
        names, end = self.below(prefix), at + self.page_size
        parts = [
            f"<CommonPrefixes><Prefix>{prefix}{x}</Prefix></CommonPrefixes>" if x.endswith("/")
            else f"<Contents><Key>{escape(prefix + x)}</Key>"
            f"<Size>{len(self.files[prefix + x])}</Size></Contents>"
            for x in names[at:end]
        ]  # fmt: skip
        parts += [f"<NextContinuationToken>{end}</NextContinuationToken>"] * (end < len(names))
        return f'<ListBucketResult xmlns="http://s3.amazonaws.com/doc/2006-03-01/">{"".join(parts)}</ListBucketResult>'.encode()


def served(archive):
    return serving(lambda request: archive.respond(request))
