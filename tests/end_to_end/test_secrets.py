"""Secrets are refused at submission, and those that a store already holds are never printed."""

import json
import sys

import pytest
from project import COMMAND

SECRET = "FAKEs3cretValue"
SHAPED = [
    "hf_" + "FAKE" * 8,
    "ghp_" + "FAKE" * 9,
    "sk-proj-" + "FAKE" * 9,
    "AKIA" + "FAKE" * 4,
    f"https://me:{SECRET}@example.org/data",
]


def with_arguments(*words):
    return {"workload": {"command": [*COMMAND, *words]}}


def with_workload(**keys):
    return {"workload": {"command": COMMAND, **keys}}


@pytest.mark.parametrize(
    "keys",
    [
        *(
            {"env": {name: SECRET}}
            for name in ["HF_TOKEN", "AWS_SECRET_ACCESS_KEY", "PGPASSWORD", "LAB_TOKEN", "LAB_KEY"]
        ),
        *({"env": {"ANY": value}} for value in SHAPED),
        {"params": {"wandb": {"key": SECRET}}},
        {"env": {"CHAT_WEBHOOK_URL": f"https://example.org/{SECRET}"}},
        {"params": {"apiKey": SECRET}},
        {"stages": [{"env": {"HF_TOKEN": SECRET}}]},
        {"stages": [{"sweep": {"env.HF_TOKEN": [SECRET, SECRET + "2"]}}]},
        {"clusters": [{"site": "local", "env": {"COMET_API_KEY": SECRET}}]},
        with_arguments(f"--hub_token={SECRET}"),
        with_arguments("--verbose", "--api-key", SECRET),
        with_arguments(f"+logger.wandb.key={SECRET}"),
        with_arguments(f"--service-token={SECRET}"),
        with_arguments(json.dumps({"lr": 1, "password": SECRET})),
        with_arguments("--hub_token={{t}}") | {"params": {"t": SECRET}},
        with_workload(setup=[f"export HF_TOKEN='{SECRET}'"]),
        with_workload(setup=[f"huggingface-cli login --quiet --token {SECRET}"]),
        with_workload(variants={"kind": {"a": {"env": {"HF_TOKEN": SECRET}}}}),
    ],
)
def test_a_secret_is_refused_where_it_stands_and_not_repeated(project, keys):
    project.sweep(**{"stages": [{}]} | keys)
    said = project.trawl("submit", "sweep.yaml", status=2).stderr
    lines = (project.folder / "sweep.yaml").read_text().splitlines()
    assert "FAKE" in lines[int(said.split(":")[1]) - 1]
    assert "is a secret" in said and "source ~/.secrets" in said and "FAKE" not in said
    assert not project.store.exists()


@pytest.mark.parametrize(
    "arguments",
    [
        ["plan", "sweep.yaml", "--set", f"env.HF_TOKEN={SECRET}"],
        ["plan", "sweep.yaml", "--set", f"stages.0.env={{HF_TOKEN: {SECRET}}}"],
        ["plan", "sweep.yaml", "--cluster", "setup.yaml"],
        ["plan", "sweep.yaml", "--cluster", "template.yaml"],
        ["init", "new.yaml", "--", "python", "train.py", "--api-key", SECRET],
    ],
)
def test_so_is_one_in_an_option_or_a_site(project, arguments):
    project.sweep([{}])
    project.write("setup.yaml", {"scheduler": "local", "setup": [f"export HF_TOKEN={SECRET}"]})
    project.write("template.yaml", {"scheduler": "local", "template": "job.sh"})
    project.write("job.sh", f"#!/bin/bash\nexport HF_TOKEN={SECRET}\nexec {{{{run}}}}\n")
    said = project.trawl(*arguments, status=2).stderr
    assert "HF_TOKEN is a secret" in said or "--api-key is a secret" in said
    assert "FAKE" not in said


def test_the_ordinary_words_of_training_are_no_secrets(project):
    words = (
        "--max_tokens=512 --pad_token=<pad> --eos_token </s> --bos_token BOS_TOKEN_1 --tokenizer gpt2-Medium "
        "--use_auth_token true --use_auth_token data --token_file /keys/Hub1 sort_key=Length2024 --key image "
        "--hub_token=$HF_TOKEN --api-key ${KEY} wandb.key=${oc.env:KEY} --hub_token None --initializer_token=toy "
        "--forced_bos_token_id=250004 --token word --single_pass yes_please --password-file pw --api-key EMPTY "
        "--style_token=sks_dog1 --secret 0.5 --image_key=RGBimage --use_auth_token runs/Exp1 "
        "--model sk-learn-gradient-boosting-baseline --dir hf_datasets_cache_of_the_lab "
        "http://localhost:5000/a@b https://me:$PASSWORD@example.org docker://ubuntu:22.04@sha256:abc"
    )
    env = {"TOKENIZERS_PARALLELISM": "false", "HF_TOKEN_PATH": "/keys/hub", "PAD_TOKEN": "PADDING1"}
    env |= {"SORT_KEY": "ByLength", "OBS_KEY": "pixels"}
    workload = {"command": COMMAND + words.split(), "setup": ['export HF_TOKEN="$(cat ~/.token)"']}
    project.sweep([{}], workload=workload, env=env)
    assert "secret" not in project.trawl("plan", "sweep.yaml").stderr


def test_a_reference_in_env_is_said_to_be_passed_as_typed(project):
    project.sweep([{}], env={"HF_TOKEN": "$HF_TOKEN"})
    assert "trials get the text $HF_TOKEN" in project.trawl("plan", "sweep.yaml").stderr


@pytest.mark.parametrize("scheduler", ["local", "pbs", pytest.param("slurm", marks=pytest.mark.on_slurm)])
def test_the_advised_way_reaches_the_trial_and_not_the_store(project, request, scheduler):
    site = None if scheduler == "local" else request.getfixturevalue(scheduler).site()
    secrets = project.scratch / "secrets"
    secrets.write_text(f"export HF_TOKEN={SECRET}\n")
    check = f"import sys; assert sys.argv[1][::-1] == {SECRET[::-1]!r}; import workload"
    project.write("check.py", check)
    command = ["bash", "-c", f'exec {sys.executable} -B -S check.py "$HF_TOKEN"']
    workload = {"setup": [f"source {secrets}"], "command": command, "reporter": {"writable": ["."]}}
    project.sweep([{}], site, workload=workload)
    project.trawl("run", "sweep.yaml")
    assert project.states() == ["done"]
    stored = [path for path in project.store.rglob("*") if path.is_file()]
    assert not [path for path in stored if SECRET.encode() in path.read_bytes()]


def assert_nothing_printed_holds(project, secrets, *commands):
    for command in commands:
        printed = project.start(*command)
        said = "".join(printed.communicate(timeout=120))
        assert printed.returncode in (0, 1) and said, (command, said)
        assert not [secret for secret in secrets if secret in said], command


READERS = [
    ["export", "--format", "json"],
    ["export", "--format", "csv"],
    ["best", "--json"],
    ["status"],
    ["status", "--json"],
    ["advise", "--json"],
    ["report", "-o", "-"],
]


def test_a_sweep_that_holds_secrets_runs_with_them_and_never_prints_them(project):
    project.write("echo.py", "import os, sys\nprint(os.environ.get('HF_TOKEN'), sys.argv)\nimport workload\n")
    project.write("fail.py", "import os, sys\nsys.exit('refused: ' + os.environ['HF_TOKEN'])")
    variants = {"kind": {"bad": {"command": [sys.executable, "-S", "fail.py"]}}}
    workload = {
        "command": [sys.executable, "-S", "echo.py"],
        "variants": variants,
        "reporter": {"writable": ["."]},
    }
    stages = [
        {"params": {"kind": "good", "act": "gate"}},
        {"sweep": {"kind": ["good", "bad"], "env.OTHER": ["a"]}},
    ]
    project.sweep(stages, {"scheduler": "local", "controller": "none"}, workload=workload)
    project.trawl("submit", "sweep.yaml")
    # As an earlier release would have stored them. The second stage has not been planned yet.
    (path,) = project.store.glob("sweeps/*/sweep.json")
    stored = json.loads(path.read_text())
    stored["clusters"][0]["workload"]["command"] += ["--api-key", "FAKEargument"]
    stored["stages"][1]["fixed"] |= {"env.HF_TOKEN": "FAKEvariable", "env.DB_PASSWORD": "Zq7"}
    stored["stages"][1]["space"]["axes"][1] = {"names": ["env.WANDB_API_KEY"], "rows": [["FAKEswept"]]}
    path.write_text(json.dumps(stored))
    project.open_gate()

    secrets = ["FAKEargument", "FAKEvariable", "FAKEswept", "Zq7"]
    assert_nothing_printed_holds(project, secrets, ["resume"], ["logs"], ["history"], *READERS)
    assert project.runs()[-1]["environment"]["HF_TOKEN"] == "FAKEvariable"
    assert project.runs()[-1]["arguments"] == ["--api-key", "FAKEargument"]
    assert project.rows()[-1]["env"] == dict.fromkeys(["HF_TOKEN", "DB_PASSWORD", "WANDB_API_KEY"], "***")
    assert "refused: ***" in project.rows()[-1]["cause"]
    assert "*** ['echo.py', '--api-key', '***']" in project.trawl("logs").stdout
    project.trawl("publish", "--tensorboard", "board")
    events = b"".join(path.read_bytes() for path in project.folder.glob("board/**/events.*"))
    assert b"***" in events and b"FAKE" not in events


def test_an_imported_export_does_not_print_its_secrets(project):
    project.sweep([{}], name="theirs")
    project.trawl("run", "sweep.yaml")
    (row,) = project.rows()
    row |= {"env": {"HF_TOKEN": SECRET}, "cause": f"sent {SECRET}", "swept": {"env.HF_TOKEN": SECRET}}
    project.write("theirs.json", [row])
    assert_nothing_printed_holds(project, [SECRET], ["compare", "theirs.json", "theirs", "--json"])
    project.environment["TRAWL_STORE"] = "other"
    project.trawl("import", "theirs.json")
    readers = [[command[0], "theirs", *command[1:]] for command in READERS]
    assert_nothing_printed_holds(project, [SECRET], ["history"], ["history", "--json"], *readers)
    assert project.json("export", "theirs")[0]["env"] == {"HF_TOKEN": "***"}


def test_a_secret_that_a_trial_prints_is_hidden_if_it_can_be_known(project):
    project.environment["LAB_TOKEN"] = SECRET
    project.write("leak.py", f"import os, sys\nsys.exit(os.environ['LAB_TOKEN'] + ' {SHAPED[0]}')")
    project.sweep([{}], workload={"command": [sys.executable, "-S", "leak.py"]})
    project.trawl("run", "sweep.yaml", status=1)
    assert "*** ***" in project.trawl("logs").stdout
    assert_nothing_printed_holds(project, ["FAKE"], ["logs"], ["status"], ["export"])
