"""Replays passages near real storms, with NHC's advisories as they stood. docs/advice.md has the method.

python -m tests.benchmarks.passages [--years 2021:2024] [--count 500] [--seed 0] [--output passages.csv]

The home needs HURDAT2 and the advisories of those years.
"""

import argparse
import time
from dataclasses import replace

import numpy as np
import pandas as pd

from schemas.period import HOUR, Period
from tasks.risk.history import StormHistory, Viewpoint
from tasks.risk.weather import GALE_KT, Weather
from tasks.voyage.advice import advise
from tasks.voyage.advice.search import search
from tasks.voyage.answer import answer_voyage
from tasks.voyage.assess import SHIP_STEP_H
from tasks.voyage.request import DEFAULT_ACCEPT_PERCENT, VoyageRequest
from tests.benchmarks.passages.filing import ISSUE_STEP, filed_passages, issue_before
from tests.benchmarks.passages.rule import RuleJudge, danger_areas
from tests.benchmarks.passages.ships import Ship
from tests.benchmarks.passages.truth import READINGS, Truth, hours_of
from warehouse.home import open_home
from warehouse.query import connect

ACCEPTED_CHANCE = DEFAULT_ACCEPT_PERCENT / 100
WAYS = ("filed", "advice", "rule")
RESAMPLES = 2000
# A gale this soon after departure is at the port or close to it, so the rest are also counted apart.
FIRST_HOURS = 12


def advisories_alone(at):
    """What had been published by then, less the best tracks, which hold hindsight."""
    viewpoint = Viewpoint.replay(at)
    return replace(viewpoint, knows=lambda report: report.is_warning and viewpoint.knows(report))


def by_advice(weather, ship):
    return advise(weather, ship.rest, GALE_KT, ACCEPTED_CHANCE, is_under_way=ship.is_under_way)


def by_rule(areas, at, ship):
    return search(RuleJudge(areas, at, ship.rest), ship.rest, None, ship.is_under_way)


def verdict_of(weather, passage):
    request = VoyageRequest(departs_at=passage.departs_at, speed_kt=passage.cruising_kt)
    return answer_voyage(weather, passage.route, request, is_replay=True).verdict.value


def sail(history, passages):
    """Each passage's verdict before it leaves, and its ships under the advice and the rule. All share each draw."""
    advised = [Ship(passage) for passage in passages]
    ruled = [Ship(passage) for passage in passages]
    verdicts = {}
    at = min(issue_before(passage.departs_at) for passage in passages)
    while not all(ship.arrived_at for ship in (*advised, *ruled)):
        due = [number for number, passage in enumerate(passages) if passage.departs_at < at + ISSUE_STEP]
        due = [number for number in due if not (advised[number].arrived_at and ruled[number].arrived_at)]
        weather = Weather(history.known(advisories_alone(at))) if due else None
        areas = danger_areas(weather.known) if due else None
        for number in due:
            if number not in verdicts:
                verdicts[number] = verdict_of(weather, passages[number])
            if not advised[number].arrived_at:
                advised[number].follow(by_advice(weather, advised[number]), at)
            if not ruled[number].arrived_at:
                ruled[number].follow(by_rule(areas, at, ruled[number]), at)
        at += ISSUE_STEP
    return [(verdicts[number], advised[number], ruled[number]) for number in range(len(passages))]


def outcome(truth, verdict, advised, ruled):
    """One row: for each way of sailing, the hours from the filed departure to its first gale, and what it cost."""
    filed = advised.filed
    departure_h = hours_of(filed.departs_at)
    filed_h = np.append(np.arange(0, filed.duration_h, SHIP_STEP_H), filed.duration_h)
    logs = [departure_h + filed_h, *filed.places(filed_h)], np.hstack(advised.log), np.hstack(ruled.log)
    row = {"lane": filed.route.name, "departs_at": filed.departs_at, "hours": filed.duration_h, "verdict": verdict}
    for way, log in zip(WAYS, logs, strict=True):
        row |= {f"{way} {reading}": hour - departure_h for reading, hour in truth.first_gales_h(*log).items()}
    for way, ship in (("advice", advised), ("rule", ruled)):
        row[f"{way} delay_h"] = (ship.arrived_at - filed.arrives_at) / HOUR
        row[f"{way} extra_nmi"] = ship.sailed_nmi - filed.distance_nmi
        row[f"{way} kinds"] = " ".join(ship.kinds)
        row[f"{way} had no plan"] = ship.no_plan_count > 0
    return row


def interval(outcomes, numerator, denominator):
    """A ratio of sums, with its 95% interval. Passages that leave in one week meet the same storms, so go together."""
    weeks = outcomes["departs_at"].dt.to_period("W")
    sums = pd.DataFrame({"above": numerator, "below": denominator}).groupby(weeks).sum().to_numpy(float)
    resampled = sums[np.random.default_rng(0).integers(len(sums), size=(RESAMPLES, len(sums)))].sum(axis=1)
    low, high = np.percentile(resampled[:, 0] / np.maximum(resampled[:, 1], 1), [2.5, 97.5])
    return sums[:, 0].sum() / max(sums[:, 1].sum(), 1), low, high


def report_gales(outcomes, reading):
    is_met = {way: outcomes[f"{way} {reading}"].notna() for way in WAYS}
    print(f"\nBy the {reading}, {is_met['filed'].sum()} of {len(outcomes)} passages meet a gale as filed.")
    is_later = outcomes[f"filed {reading}"] > FIRST_HOURS
    print(f"{is_later.sum()} of those meet it more than {FIRST_HOURS} h after they leave.")
    for way in WAYS[1:]:
        for name, is_counted in (("all", is_met["filed"]), ("the later", is_later)):
            is_avoided = is_counted & ~is_met[way]
            shares = "{:.1%} ({:.1%} to {:.1%})".format(*interval(outcomes, is_avoided, is_counted))
            print(f"Of {name}, the {way} avoids {is_avoided.sum()}, or {shares}.")
        print(f"The {way} leads {(is_met[way] & ~is_met['filed']).sum()} other ships into a gale.")
    print(is_met["filed"].groupby(outcomes["verdict"]).agg(passages="size", gales="sum").to_string())


def report(outcomes):
    for reading in READINGS:
        report_gales(outcomes, reading)
    print()
    for way in WAYS[1:]:
        means = outcomes[[f"{way} delay_h", f"{way} extra_nmi", f"{way} had no plan"]].mean()
        print("The {} costs {:.1f} h and {:.0f} nmi a passage, and on {:.0%} once has no plan.".format(way, *means))
    saved_h = outcomes["rule delay_h"] - outcomes["advice delay_h"]
    print("The advice saves {:.1f} h ({:.1f} to {:.1f}) over the rule.".format(*interval(outcomes, saved_h, 1)))


def replay(home, period, count, seed):
    with connect(home) as connection:
        truth = Truth(connection, period)
        history = StormHistory(home, connection, period, uses_tcdm=False)
        return pd.DataFrame([outcome(truth, *each) for each in sail(history, filed_passages(truth, count, seed))])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--years", default="2021:2024")
    parser.add_argument("--count", type=int, default=500)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--output", help="A CSV file for each passage's outcome.")
    options = parser.parse_args()
    outcomes = replay(open_home(), Period.of_years(options.years), options.count, options.seed)
    if options.output:
        outcomes.to_csv(options.output, index=False)
    report(outcomes)
    print(f"It took {time.process_time():.0f} CPU s.")


if __name__ == "__main__":
    main()
