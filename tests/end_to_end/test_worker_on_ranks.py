"""The built-in worker over one and two nodes of the real Slurm."""

import pytest
from builds import needs_worker


@needs_worker
def test_a_sweep_over_nodes_gives_scaling_traffic_and_bandwidth(project, slurm):
    nodes = {"nodes": [1, 2]}
    stages = [
        {"name": "weak", "resources": nodes},
        {"name": "strong", "resources": nodes, "params": {"global_batch_size": 32}},
        {"name": "links", "mode": "allreduce", "resources": {"nodes": 2}, "params": {"message_size": "64K"}},
    ]
    project.sweep(
        stages,
        slurm.site(),
        workload={"model": "mlp", "dataset": {"kind": "synthetic"}},
        params={"image_size": 8, "width": 64, "batch_size": 8, "num_workers": 0, "bucket_size": "16K"},
        resources={"cpus": 1},
        measure={"max_time": "0.3s"},
    )
    project.trawl("run", "sweep.yaml")
    rows = {(row["stage"], row["resources"]["nodes"]): row for row in project.rows()}
    assert [(row["state"], row["cause"]) for row in rows.values()] == [("done", None)] * 5
    assert [rows["strong", count]["params"]["batch_size"] for count in [1, 2]] == [32, 16]

    table = {(row["stage"], row["nodes"]): row for row in project.json("export", "--table", "scaling")}
    assert set(table) == set(rows) - {("links", 2)}
    for stage in ["weak", "strong"]:
        speedup = rows[stage, 2]["samples_per_s"] / rows[stage, 1]["samples_per_s"]
        assert (table[stage, 2]["speedup"], table[stage, 2]["efficiency"]) == pytest.approx(
            (speedup, speedup / 2)
        )

    trial = rows["weak", 2]
    of_trial = f"WHERE trial = '{trial['trial_id']}'"
    assert project.query(f"SELECT count(DISTINCT node), min(exposed_s) > 0 FROM ranks {of_trial}") == [(2, 1)]
    update = project.query(
        f"SELECT sum(message_bytes), count(*) > 1 FROM collectives {of_trial} GROUP BY rank"
    )
    assert update == [(4 * trial["provenance"]["model_parameters"], 1)] * 2

    links = rows["links", 2]
    assert links["provenance"]["message_size"] == 65536
    assert links["measurements"]["bus_bytes_per_s"] == links["measurements"]["algorithm_bytes_per_s"] > 0
