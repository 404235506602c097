"""The first step: a source's reader turns a file into a batch of rows, or the file is refused with a sentence."""

import hashlib
import json
import traceback
from dataclasses import dataclass
from pathlib import Path

import duckdb
import pandas as pd
from deltalake.exceptions import DeltaError

from schemas.errors import CyclaneError, RefusedError
from tasks.ingest.validate import Verdict
from tasks.sources.base import Batch, Context, Source
from tasks.sources.formats.errors import is_decoding_error, is_local_io_error

# Some readers look up waypoints or tracks, and this is how the warehouse reports trouble with its disk.
WAREHOUSE_IO_ERRORS = (duckdb.IOException, DeltaError)
MAX_CAUSE_CHARACTERS = 200


class UnreadError(CyclaneError):
    """This machine could not read a file, so nothing is known of what it holds."""


@dataclass(frozen=True)
class Load:
    """One file on its way into the warehouse."""

    # The same for the same content, source and options.
    load_id: str
    path: Path
    origin: str
    is_download: bool
    sha256: str
    options_json: str
    batch: Batch
    # Until the batch is validated, this says only whether the file could be read.
    verdict: Verdict


def read_file(source: Source, context: Context, path: Path, origin: str, is_download: bool) -> Load:
    """The file's checksum and its rows. If its reader fails, it has no rows and a verdict that says why.

    It raises UnreadError where the fault is this machine's.
    """
    try:
        with path.open("rb") as content:
            sha256 = hashlib.file_digest(content, "sha256").hexdigest()
    except OSError as error:
        raise unread_error(error) from None
    options_json = json.dumps(context.options.given(), sort_keys=True, ensure_ascii=False)
    load_id = hashlib.sha256(f"{source.name} {sha256} {options_json}".encode()).hexdigest()[:16]
    batch = Batch(pd.DataFrame())
    refusal = None
    try:
        batch = source.read(path, context)
    except RefusedError as error:
        refusal = str(error)
    except CyclaneError:
        # A wrong option is as wrong for every other file.
        raise
    except Exception as error:
        if is_local_io_error(error) or isinstance(error, (MemoryError, *WAREHOUSE_IO_ERRORS)):
            raise unread_error(error) from None
        # Whatever one file does to its reader, the other files and feeds must still load.
        refusal = _explain(error, source.name)
    return Load(load_id, path, origin, is_download, sha256, options_json, batch, Verdict(refusal=refusal))


def unread_error(error: Exception) -> UnreadError:
    """An error of the disk, the permissions or the memory, as a sentence about the file that met it."""
    if isinstance(error, MemoryError):
        return UnreadError("This machine ran out of memory reading it; check the file, and split it if it is large.")
    return UnreadError(
        f"This machine failed to read it ({_cause(error)}); check the path, its permissions and the free disk space."
    )


def _cause(error: Exception) -> str:
    return " ".join(str(error).split())[:MAX_CAUSE_CHARACTERS] or type(error).__name__


def _explain(error: Exception, source_name: str) -> str:
    """A sentence that lays a reader's error on the file or on Cyclane."""
    cause = _cause(error)
    if is_decoding_error(error):
        return f"It is damaged, or is no {source_name} file ({cause}); fetch it again."
    return (
        f"Cyclane's {source_name} reader has a fault, which a strange file may have set off "
        f"({type(error).__name__} at {_place_in_cyclane(error)}: {cause}); check the file, and report the fault."
    )


def _place_in_cyclane(error: Exception) -> str:
    """The last line of Cyclane's own code that ran before the error, since the user sees no traceback."""
    place = ""
    for frame, line in traceback.walk_tb(error.__traceback__):
        module = frame.f_globals.get("__name__", "")
        if module.startswith("tasks."):
            place = f"{module} line {line}"
    return place
