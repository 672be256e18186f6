"""A finished sweep, and its report in a browser."""

import sys
from pathlib import Path

import pytest
from browser import Browser
from project import Project

WORKLOAD = {"command": [sys.executable, "-S", str(Path(__file__).with_name("report_workload.py"))]}
PARAMS = {"batch_size": 64, "num_workers": 1, "precision": "fp32"}


@pytest.fixture(scope="session")
def browser():
    started = Browser()
    yield started
    started.driver.quit()


@pytest.fixture(scope="session")
def finished(tmp_path_factory, browser):
    """Two clusters, of which the second has a slower disk and no fast GPU."""
    project = Project(tmp_path_factory.mktemp("report") / "<b>runs & #1")
    project.fake_nvidia()
    for name, gpus in {"birch": ["slow", "fast"], "cedar": ["slow"]}.items():
        project.write(f"{name}.yaml", {"scheduler": "local", "gpus": {gpu: {"device": "0"} for gpu in gpus}})
    stages = [
        {"name": "start", "baseline": True, "gpus": "slow", "params": {"sleep": 0.5}},
        {"name": "data", "mode": "noop", "gpus": "cpu", "sweep": {"num_workers": [1, 2, 4, 8]}},
        {"name": "gpus", "gpus": "all", "params": {"noise": True}},
        {"name": "tune", "gpus": "fast", "sweep": {"batch_size": [64, 256], "precision": ["fp32", "bf16"]}},
    ]
    clusters = ["birch.yaml", {"site": "cedar.yaml", "params": {"disk": 500}}]
    project.sweep(
        stages,
        name="demo",
        clusters=clusters,
        workload=WORKLOAD,
        params=PARAMS,
        env={"PRIVATE_NOTE": "not-for-the-page"},
        work={"samples": 3_000_000},
        resources={"cpus": 1},
    )
    project.trawl("run", "sweep.yaml")
    report(project)
    yield project
    project.clean_up()


@pytest.fixture
def page(browser, finished):
    yield browser.open(finished.folder / "report.html")
    assert browser.errors() == []


def report(project):
    project.trawl("report", "-o", "report.html")
    return project.folder / "report.html"


def column(page, name):
    return [row[name] for row in page.rows("#trials table")]


def search(page, query):
    box = page.find("#trials input")
    box.clear()
    box.send_keys(query)
