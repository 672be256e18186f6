"""Weights & Biases: trawl's requests beside those of the official client, against the same stand-in."""

import json

import pytest
from publishing import HOSTILE, KEY, gpu_memory_series, publish, publish_until_it_succeeds
from wandb_stand_in import ENTITY, IDENTITY, config, operation

pytest_plugins = ["publishing"]


def assert_holds_each_trial_once(wandb, user):
    rows = {row["trial_id"]: row for row in user.rows()}
    assert sorted(config(run)["trial_id"] for run in wandb.runs.values()) == sorted(rows)
    for run in wandb.runs.values():
        row = rows[config(run)["trial_id"]]
        assert all(config(run)[name] == row[name] for name in ["sweep", "stage", "cluster", "gpu", "params"])
        assert (run["groupName"], run["jobType"]) == (row["sweep"], row["stage"])
        assert run["exitcode"] == (row["state"] != "done")
        assert run["summary"].get("samples_per_s") == row["samples_per_s"]
        assert [point["_step"] for point in run["history"]] == list(range(len(run["history"])))
        assert sum("wall_s" in point for point in run["history"]) == 1
        memory = [point["cuda/memory_gpu0"] for point in run["history"] if "cuda/memory_gpu0" in point]
        assert memory == gpu_memory_series(user, row["trial_id"])
    assert len(wandb.reports) == 1


def test_requests_are_those_of_the_official_client(user, wandb, client):
    for store in ["midway", "finished"]:
        user.take(store)
        publish(user, "--wandb")
    run = max(wandb.runs.values(), key=lambda run: len(run["history"]))
    ours, wandb.requests = wandb.requests, []
    wandb.runs.clear()
    wandb.reports.clear()
    client("log_with_wandb", run, config(run))
    theirs = wandb.requests

    def queries(requests):
        # Reports are made by another package.
        return list({one.body["query"] for one in requests if operation(one) not in ["stream", "upsertView"]})

    used = set(client("schema_used_by", queries(ours)))
    assert {"mutation.deleteRun(input)(id): ID!", "query.project.runs(filters): JSONString"} < used
    assert used - set(client("schema_used_by", queries(theirs))) == set()

    def first(requests, name):
        return next(one for one in requests if operation(one) == name and run["name"] in one.raw.decode())

    def streamed(requests):
        sent = [one for one in requests if one.path == f"/files/{ENTITY}/trawl/{run['name']}/file_stream"]
        files = [one.body.get("files", {}) for one in sent]
        history = [one["wandb-history.jsonl"] for one in files if "wandb-history.jsonl" in one]
        summary = [one["wandb-summary.json"] for one in files if "wandb-summary.json" in one][-1]
        clocks = {"_timestamp": None, "_runtime": None, "_wandb": None, "trawl_digest": None}
        rows = [json.loads(line) for part in history for line in part["content"]]
        return {
            "offsets": (history[0]["offset"], summary["offset"]),
            "names": [sorted(row) for row in rows],
            "rows": [row | clocks for row in rows],
            "summary": [json.loads(line) | clocks for line in summary["content"]],
            "end": [sent[-1].body[name] for name in ["complete", "exitcode"]],
        }

    assert streamed(ours) == streamed(theirs)
    mine, official = first(ours, "UpsertBucket"), first(theirs, "UpsertBucket")
    for name in ["Authorization", "Content-Type"]:
        assert mine.headers[name] == official.headers[name]
    mine, official = mine.body["variables"], official.body["variables"]
    for name in ["name", "project", "displayName", "groupName", "jobType"]:
        assert mine[name] == official[name]
    assert json.loads(mine["config"]) | {"_wandb": None} == json.loads(official["config"]) | {"_wandb": None}
    filters = [
        next(one for one in side if operation(one) == "Runs").body["variables"] for side in [ours, theirs]
    ]
    assert json.loads(filters[0]["filters"]) == json.loads(filters[1]["filters"])


def test_publishing_again_sends_only_what_is_new_retried_or_deleted(user, wandb):
    user.take("midway")
    assert publish(user, "--wandb") == (6, 0, 0)
    user.take("finished")
    assert publish(user, "--wandb") == (1, 2, 4)
    assert_holds_each_trial_once(wandb, user)
    wandb.requests.clear()
    assert publish(user, "--wandb") == (0, 0, 7)
    assert set(map(operation, wandb.requests)) == {"Viewer", "Runs", "ProjectViews"}

    wandb.deleted.add(wandb.runs.popitem()[0])
    next(iter(wandb.runs.values()))["summary"]["trawl_digest"] = "of other details"
    assert publish(user, "--wandb") == (1, 1, 5)
    assert_holds_each_trial_once(wandb, user)


def test_an_imported_sweep_does_not_undo_later_results(user, wandb):
    publish(user, "--wandb")
    user.take("midway")
    (spec,) = user.store.glob("sweeps/*/sweep.json")
    spec.write_text(json.dumps(json.loads(spec.read_text()) | {"imported_from": "a colleague"}))
    assert publish(user, "resnet", "--wandb") == (0, 0, 6)


@pytest.mark.parametrize("patience", ["10m", "0s"], ids=["retried", "interrupted"])
def test_a_reply_lost_after_the_server_acted_makes_no_duplicate(user, wandb, patience):
    def identify(request):
        if operation(request) in ["UpsertBucket", "DeleteRun", "upsertView", "stream"]:
            return request.path, request.raw

    wandb.lose_each_reply_once(identify)
    for store in ["midway", "finished"]:
        user.take(store)
        publish_until_it_succeeds(user, "--wandb", "--retry-for", patience)
    assert len(wandb.lost) == 2 * 9 + 2 + 1
    assert_holds_each_trial_once(wandb, user)


def test_the_report_compares_gpu_types_and_clusters_and_never_mixes_modes(user, wandb):
    (outcome,) = user.json("publish", "--wandb", "--entity", "lab", "--project", "speed")
    assert outcome["report"] == f"{wandb.url}/lab/speed/reports/Throughput--view0"
    blocks = json.loads(wandb.reports[0]["spec"])["blocks"]
    grids = [block["metadata"] for block in blocks if block["type"] == "panel-grid"]

    def bars(grid):
        """Works out the first chart from the runs, as the web application would."""
        (run_set,), chart = grid["runSets"], grid["panelBankSectionConfig"]["panels"][0]["config"]
        groups = {}
        for run in wandb.runs.values():
            if all(
                config(run)[test["key"]["name"]] in (test["value"] if test["op"] == "IN" else [test["value"]])
                for test in run_set["filters"]["filters"][0]["filters"]
            ):
                group = tuple(config(run)[key["name"].removesuffix(".value")] for key in run_set["grouping"])
                groups.setdefault(group, []).append(run["summary"][chart["metrics"][0]])
        return {group: round({"max": max}[chart["groupAgg"]](rates)) for group, rates in groups.items()}

    both, on_a100 = {("cpu", "lab"): 10, ("a100", "lab"): 400}, {("a100", "lab"): 400}
    assert list(map(bars, grids)) == [both, {("cpu", "lab"): 1000}, both, on_a100, on_a100]


def test_hostile_names_stay_text(user, wandb):
    user.take("hostile")
    assert [publish(user, "--wandb") for _ in range(2)] == [(1, 0, 0), (0, 0, 1)]
    assert_holds_each_trial_once(wandb, user)
    assert HOSTILE in wandb.reports[0]["displayName"]


def test_the_server_and_key_are_found_where_wandb_login_leaves_them(user, wandb):
    # Only the stand-in ever has a key, and without one trawl sends nothing.
    del user.environment["WANDB_API_KEY"], user.environment["WANDB_BASE_URL"]
    user.write(".config/wandb/settings", f"[default]\nbase_url = {wandb.url}\nproject = mine\nentity = me\n")
    user.write("wandb/settings", "[default]\nproject = ours\n")
    user.write(".netrc", "default login me password other\n")
    assert f"no key for {wandb.url}; run 'wandb login'" in user.trawl("publish", "--wandb", status=2).stderr
    user.write(".netrc", f"# machine x\r\nmachine {wandb.host}\r\n  login user\r\n  password {KEY}\r\n")
    assert user.json("publish", "--wandb")[0]["location"] == f"{wandb.url}/me/ours"


def test_an_identity_token_is_exchanged_and_never_printed(user, wandb):
    user.environment["WANDB_IDENTITY_TOKEN_FILE"] = str(user.write("identity", "expired+token\n"))
    said = user.trawl("publish", "--wandb", status=1).stderr
    assert "401" in said and "expired" not in said
    user.write("identity", IDENTITY + "\n")
    assert publish(user, "--wandb") == (7, 0, 0)
    assert wandb.requests[-1].headers["Authorization"] == "Bearer granted"
