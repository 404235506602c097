"""Seeded spells in which the feeds go wrong."""

import re
import zlib
from dataclasses import dataclass
from datetime import datetime, timedelta

from tasks.simulation import products
from tests.replay.nhc import QUIET

ROOTS = {"lists": ("jtwc-warnings/", "nhc-storms/"), "decks": ("jtwc/", "nhc/")}
ROOTS["all"] = ROOTS["lists"] + ROOTS["decks"]
LIST_FILES = ("jtwc.rss", "CurrentStorms.json")
# A basin has a list and a folder of decks. Either may lie, and both may fail in a way that shows.
FAULTS = [
    *((kind, "lists") for kind in ("frozen", "stale", "empty", "refusing", "half-readable", "late warnings")),
    *((kind, "decks") for kind in ("frozen", "stale", "empty", "refusing", "half-readable")),
    *((kind, "all") for kind in ("refusing", "half-readable", "late warnings")),
]
# If every feed freezes on a quiet sea, nothing can show that a storm has formed. This is counted apart.
UNDETECTABLE = ("frozen", "all")
RUN = timedelta(hours=6)


@dataclass(frozen=True)
class Spell:
    kind: str
    feeds: str
    start: datetime
    end: datetime
    # How old a stale feed is, or how late a warning.
    lag: timedelta

    def spoil(self, files_at, time):
        """The files that are served at that time. A number in a file's place is an HTTP status."""
        files = files_at(time)
        if self.kind == "frozen":
            faulty = files_at(self.start - RUN)
        elif self.kind == "stale":
            faulty = files_at(time - 8 * self.lag)
        elif self.kind == "empty":
            faulty = {path: products.folder_index([]) for path in files if path.endswith("/")}
            faulty |= {
                "jtwc-warnings/rss/jtwc.rss": products.jtwc_list([], time),
                "nhc-storms/CurrentStorms.json": QUIET,
            }
        elif self.kind == "refusing":
            faulty = dict.fromkeys(files, 403 if self.lag > 2 * RUN else 503)
        elif self.kind == "half-readable":
            faulty = {path: _half_readable(f"{path} {time}", text) for path, text in files.items()}
        else:
            current = {path: text for path, text in files.items() if path.endswith((*LIST_FILES, "/"))}
            faulty = files_at(time - self.lag) | current
        roots = ROOTS[self.feeds]
        kept = {path: text for path, text in files.items() if not path.startswith(roots)}
        return kept | {path: text for path, text in faulty.items() if path.startswith(roots)}


def _half_readable(seed, text):
    """Half of the files are whole. The rest are cut short, have a damaged position, or are a page of another kind."""
    choice, place = divmod(zlib.crc32(seed.encode()) % 6000, 1000)
    if choice == 0:
        return text[: len(text) * place // 1000]
    if choice == 1:
        return re.sub(r"(?<=\d)[NS]\b", "?", text)
    return "<html><body>Please sign in</body></html>" if choice == 2 else text


def spells(random, start, end, longest_runs=10):
    """Every fault once, in a random order, and then again, with a healthy run or two between."""
    faults = [*FAULTS, UNDETECTABLE]
    while True:
        for number in random.permutation(len(faults)):
            start += RUN * int(random.integers(1, 3))
            if start >= end:
                return
            spell = Spell(
                *faults[number],
                start,
                start + RUN * int(random.integers(1, longest_runs + 1)),
                RUN * int(random.integers(1, 5)),
            )
            yield spell
            start = spell.end
