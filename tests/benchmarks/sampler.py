"""The default sampler against the paper's 200 steps, on the current MADiff's weights and validation samples.

CYCLANE_HOME=cyclane-real python -m tests.benchmarks.sampler
"""

import copy
import time
from dataclasses import replace

import numpy as np

from model.core import fitting
from model.core.diffusion import Diffusion
from tasks.modelling.registry import current_models
from tasks.modelling.scoring import statistics_kt
from tasks.modelling.splits import find_splits
from tasks.modelling.stored import StoredModel
from warehouse.home import open_home
from warehouse.query import connect

PAPER_STEPS = 200


def with_papers_sampler(network):
    """Algorithm 2 over every fifth step, which is the same cosine schedule in 200 steps."""
    walker, own = copy.deepcopy(network), network.config.diffusion
    stride, config = own.steps // PAPER_STEPS, replace(own, steps=PAPER_STEPS, solver_steps=None, is_paired=False)
    walker.config, walker.diffusion = replace(network.config, diffusion=config), Diffusion(config).to(network.device)
    walker.denoiser.register_forward_pre_hook(lambda _, given: (given[0], stride * (given[1] + 1) - 1, given[2]))
    return walker


def main():
    home = open_home()
    model = StoredModel(home, current_models(home, "madiff")["model_id"].iloc[0])
    with connect(home) as connection:
        cases = find_splits(connection, model.kind, model.source, *model.seen)[1].cases
        samples = model.kind.with_labels(model.inputs(connection, cases), connection, model.source, cases)
    # Calibration is fitted to one sampler, and would favour it.
    model.network.spread_factors.fill_(1)
    results = []
    for name, network in (("default", model.network), ("200 steps", with_papers_sampler(model.network))):
        start = time.perf_counter()
        ensemble = fitting.draw(network, samples, model.kind.seeds(cases))
        seconds = time.perf_counter() - start
        crps_kt = np.nanmean(statistics_kt(ensemble, samples, model.kind.leads(model.kind.spans_h[0]))["crps"])
        print(f"{name}: {1000 * seconds / len(cases):.1f} ms for each of {len(cases):,} samples, CRPS {crps_kt:.3f} kt")
        results.append((seconds, crps_kt))
    (fast_s, fast_kt), (slow_s, slow_kt) = results
    print(f"The default is {slow_s / fast_s:.1f} times as fast, and its CRPS is {fast_kt / slow_kt - 1:+.2%}.")


if __name__ == "__main__":
    main()
