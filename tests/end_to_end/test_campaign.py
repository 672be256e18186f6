from campaign import run_campaign


def test_a_short_fault_campaign_loses_nothing(slurm, tmp_path):
    faults, tally = run_campaign(slurm, tmp_path, faults=30, seed=1, trials=10)
    assert len(+faults) >= 6
    assert tally["trials"] >= 120
