from tests.benchmarks import chaos


def test_a_short_seeded_round_of_every_fault(prefect_url):
    counts = chaos.run(kills=4, seed=1, rounds=1)
    assert {name: counts[name] for name in chaos.FAULTS} == dict.fromkeys(chaos.FAULTS, 0)
    assert counts["kills"] == 4 and counts["reader queries"] and counts["429, 500, 503 and hanging replies"]
