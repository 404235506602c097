"""The agencies' own words: NHC's advisories and list of storms, and JTWC's warnings and formation alerts."""

from itertools import pairwise
from pathlib import Path

import pandas as pd

from schemas.errors import RefusedError
from schemas.tables import ADVISORIES
from tasks.sources.advisories import advisory_batch
from tasks.sources.advisory import jtwc, nhc
from tasks.sources.advisory.bulletin import MAX_FILE_BYTES, AgencyBulletin, bulletin_rows, plain_words
from tasks.sources.base import Batch, Context, Source
from tasks.sources.formats.text import read_text


def read(path: Path, context: Context) -> Batch:
    """Reads one warning or alert, or NHC's list of current storms."""
    text = read_text(path, context.options.encoding, MAX_FILE_BYTES)
    if "activeStorms" in text:
        storms = nhc.read_current_storms(text)
        if not storms:
            raise RefusedError("It lists no storm, so there is nothing to load.")
        rows = []
        for storm in storms:
            rows += bulletin_rows(storm.bulletin, is_forecast=False)
    else:
        bulletin = read_bulletin(text, path.name)
        rows = bulletin_rows(bulletin, is_forecast=not bulletin.alert)
    return advisory_batch("advisory", pd.DataFrame(rows))


def read_bulletin(text: str, file_name: str = "") -> AgencyBulletin:
    """Reads any one warning or alert, whose own text says which format it is in."""
    try:
        bulletin = _read_any_format(plain_words(text), file_name)
    except ValueError as error:
        raise RefusedError(f"One of its times is impossible ({error}); fetch the text again.") from None
    if any(later.valid_at <= earlier.valid_at for earlier, later in pairwise(bulletin.points)):
        raise RefusedError("One of its times is impossible (its leads are out of order); fetch the text again.")
    return bulletin


def _read_any_format(words: str, file_name: str) -> AgencyBulletin:
    if nhc.HEADER.search(words):
        return nhc.read_advisory(words)
    if jtwc.TCW_HEADER.search(words) or jtwc.PROSE_HEADER.search(words):
        return jtwc.read_warning(words, file_name)
    if "FORMATION ALERT" in words:
        return jtwc.read_alert(words)
    raise RefusedError(
        "It is not an NHC forecast/advisory, NHC's CurrentStorms.json, or a JTWC warning or alert; give one of those."
    )


SOURCE = Source("advisory", ADVISORIES, read, options=("encoding",), takes_bundles=True)
