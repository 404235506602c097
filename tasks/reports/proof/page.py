"""The page that says how good the chances are, and its words."""

from pathlib import Path

from model.evaluation.resampling import MIN_STORMS, RESAMPLES
from schemas.tables.ensembles import ECMWF_CREDIT
from schemas.tables.tracks import THRESHOLDS_KT
from tasks.reports.page import Part, write_page
from tasks.reports.proof import tables
from tasks.reports.proof.diagrams import MIN_CASES_PER_BIN, reliability_diagrams
from tasks.reports.proof.tables import scores_of
from tasks.risk.proof.grid import MAX_LATITUDE
from tasks.risk.proof.replay import FIRST_UNSEEN, MODEL_ID, Proof
from tasks.risk.proof.tallies import GRID, NHC_ROWS, SPANS_H, subset_name
from tasks.risk.proof.times import BasinTimes
from tasks.risk.proof.truth import MEAN_RADII, TRUTHS, WHOLE_RADII
from warehouse.home import Home

METHOD = (
    "Each cycle's chances are drawn from the official warnings up to that cycle's own, with no best track and no "
    "trained model. A chance is that of a wind at any time from the cycle up to the lead.",
    "The truth is whether the wind radii of the best track passed over the place. A radius is the greatest in its "
    f"quadrant, so there are two truths: mean radii, which are those times {TRUTHS[MEAN_RADII]:g} as in NHC's own "
    "method, and whole radii. A storm brings no wind after its best track ends.",
    f"Under a score is its 95% interval, from resampling whole storms {RESAMPLES:,} times, if there are at least "
    f"{MIN_STORMS}.",
)
CHOICE_OF_ROWS = (
    "The choice of rows works against NHC. It lists a place only where its own chance passes about 3%, so all of its "
    "false alarms are here, and ours at other places are not. It also gives whole percents, and under 1% counts as 0."
)
DIAGRAMS = (
    f"The diagrams are against {MEAN_RADII}. A reliable chance follows the dotted line, and one above it is too low. "
    f"A bin of under {MIN_CASES_PER_BIN} cases is left out."
)
FAIR_TIMES = (
    "A time is left out for a basin if any of its storms' advisories is not stored, or if a storm has no radii. Quiet "
    "times count too, since a storm may form. They need no advisory, so each season's are thinned evenly, to the share "
    "of its stormy times that could be judged. A time is resampled with the storm that is nearest to it in time."
)
FORMED = (
    "A storm counts as formed from its first warning, and a gale from both kinds of storm counts as the formed one's. "
    "Brier skill is against the grid's own mean rate: 0 is as good as that, and 1 is perfect."
)


def write_proof(home: Home, proof: Proof) -> Path:
    """Writes the page, and returns its path."""
    parts = [Part("", [*cautions(proof), *METHOD])]
    if proof.scored_text_count:
        parts += _nhc_parts(proof)
    if proof.point_counts:
        parts += _grid_parts(proof)
    name = MODEL_ID if proof.is_unseen else f"{MODEL_ID}-train"
    return write_page(home, name, f"The chances of strong wind, {proof.period}", parts, verdict(proof))


def verdict(proof: Proof) -> str:
    """The headline figures, in a sentence for NHC's rows and one for the grid."""
    sentences = [_nhc_sentence(proof), _grid_sentence(proof)]
    return " ".join(filter(None, sentences)) or "No gale came to any place that was judged, so this says little."


def _nhc_sentence(proof: Proof) -> str | None:
    mean, whole = (scores_of(proof, subset_name(NHC_ROWS, truth), "p34_brier_over_nhc") for truth in TRUTHS)
    pooled_h = SPANS_H[-1]
    if pooled_h not in mean.index or pooled_h not in whole.index:
        return None
    return (
        f"At 34 kt, our Brier score is {mean.loc[pooled_h, 'value']:.2f} of NHC's against {MEAN_RADII} and "
        f"{whole.loc[pooled_h, 'value']:.2f} against {WHOLE_RADII}, on rows whose choice works against NHC."
    )


def _grid_sentence(proof: Proof) -> str | None:
    ratios = scores_of(proof, subset_name(GRID, MEAN_RADII), "p34_expected_over_seen")["value"]
    if ratios.empty:
        return None
    return f"On the whole grid, the gales expected are {ratios.min():.2f} to {ratios.max():.2f} of those seen, by lead."


def cautions(proof: Proof) -> list[str]:
    """What was not done, or should not be trusted, each with its cure."""
    sentences = []
    if not proof.is_unseen:
        sentences.append(
            f"The scenarios were fitted to the years before {FIRST_UNSEEN.year}, so these figures flatter them; "
            f"for a test, give --test from {FIRST_UNSEEN.year} on."
        )
    if not proof.scored_text_count:
        sentences.append(
            "None of NHC's own probabilities at open sea is stored with its advisory and its storm's radii; to stand "
            "beside them, load their texts with `cyclane ingest advisory`."
        )
    return sentences + [_why_not_judged(times) for times in proof.basin_times if not times.is_judged]


def _why_not_judged(times: BasinTimes) -> str:
    subject = f"The grid of {tables.basin_label(times.basin)} is not judged"
    if times.gap_count:
        return f"{subject}, as some storm's advisory or radii are missing whenever it has one; load whole seasons."
    return (
        f"{subject}, as none of its advisories is at a time that is judged and within a whole archive of best tracks; "
        "load both HURDAT2's and JTWC's, since storms cross between their basins."
    )


def _nhc_parts(proof: Proof) -> list[Part]:
    row_counts = []
    for wind_kt in THRESHOLDS_KT:
        scores = scores_of(proof, subset_name(NHC_ROWS, MEAN_RADII), f"p{wind_kt}_brier")
        if len(scores):
            first = scores.loc[SPANS_H[0]]
            row_counts.append(f"{first['samples']:,} at {wind_kt} kt ({first['storms']:,} storms)")
    rows = (
        f"Of NHC's stored texts, {proof.text_count:,} list a place at open sea, and {proof.scored_text_count:,} of "
        f"those have their own advisory and their storm's radii. Their rows are {', '.join(row_counts)}. A row is one "
        "place, for one storm alone, so no other storm counts here, formed or not."
    )
    ratios = [tables.over_nhc_table(proof, truth) for truth in TRUTHS]
    return [
        Part("Beside NHC's own chances", [rows, CHOICE_OF_ROWS], [*ratios, tables.both_methods_table(proof)]),
        Part("Reliability on NHC's rows", [DIAGRAMS], pictures=reliability_diagrams(proof, NHC_ROWS)),
    ]


def _grid_parts(proof: Proof) -> list[Part]:
    sampling = (
        f"The grid has a point at sea every {proof.sampling.step_deg:g}°, up to {MAX_LATITUDE}° from the equator, and "
        f"is judged every {proof.sampling.step_h} h. A gale is counted once for each point and issue time."
    )
    unformed = "Storms not yet formed come from the climatology alone."
    if proof.ensemble_count:
        unformed = (
            f"Storms not yet formed come from the climatology, and from ECMWF's ensemble at the "
            f"{proof.ensemble_count:,} issue times that have a run of it. {ECMWF_CREDIT}"
        )
    paragraphs = [sampling, FAIR_TIMES, FORMED, unformed]
    gales = [tables.gales_table(proof, basin) for basin in tables.basins_shown(proof, GRID)]
    winds = [tables.grid_winds_table(proof, truth) for truth in TRUTHS]
    return [
        Part("A whole grid at sea", paragraphs, [tables.times_table(proof), *gales, *winds]),
        Part("Reliability on the grid", [DIAGRAMS], [tables.followed_table(proof)], reliability_diagrams(proof, GRID)),
    ]
