"""The JSON Schemas for editors, held to trawl's own readers."""

import json
import re
import subprocess

import pytest
from jsonschema import Draft7Validator
from manual import PAGES, code_blocks
from project import PROGRAMS, ROOT
from ruamel.yaml import YAML

# Far from every real name, so that trawl answers with all the choices.
STRANGE = "q" * 40
COMMAND = "workload: {command: [sh]}\n"
BUILTIN = "workload: {model: mlp, dataset: synthetic}\n"
LOCAL = "scheduler: local\n"


def load(text):
    """As YAML 1.2, like trawl and the editors."""
    return YAML(typ="safe", pure=True).load(text)


@pytest.fixture(scope="module")
def schemas():
    return {
        kind: json.loads(subprocess.check_output([PROGRAMS / "trawl", "schema", kind]))
        for kind in ["sweep", "site"]
    }


def complaints(schema, document):
    return [f"{list(error.path)}: {error.message}" for error in Draft7Validator(schema).iter_errors(document)]


def plan(project, kind, text, status):
    project.write("sweep.yaml", text if kind == "sweep" else COMMAND)
    project.write("site.yaml", text if kind == "site" else LOCAL)
    own_clusters = kind == "sweep" and "clusters" in text
    return project.trawl(
        "plan", "sweep.yaml", *([] if own_clusters else ["--cluster=site.yaml"]), status=status
    ).stderr


def parts(schema, path=()):
    """Every part of a schema, with the keys that lead to it in a file. 0 is a list's item, and "*" any name."""
    yield path, schema
    children = [((key,), child) for key, child in schema.get("properties", {}).items()]
    children += [((), child) for child in schema.get("anyOf", [])]
    children += [((step,), schema.get(key)) for key, step in [("items", 0), ("additionalProperties", "*")]]
    for steps, child in children:
        if isinstance(child, dict):
            yield from parts(child, path + steps)


def with_value(document, path, value):
    if not path:
        return value
    if path[0] == 0:
        return [with_value({}, path[1:], value)]
    key = "any" if path[0] == "*" else path[0]
    mapping = document if isinstance(document, dict) else {}
    return mapping | {key: with_value(mapping.get(key), path[1:], value)}


def choices_given(project, kind, start, path, value):
    said = plan(project, kind, json.dumps(with_value(load(start), path, value)), status=2)
    found = re.search(f"'(?:resources.)?{STRANGE}'.*the choices are (.*)", said)
    return found and set(found[1].split(", "))


@pytest.mark.parametrize("kind", ["sweep", "site"])
def test_a_schema_is_sound_and_explains_every_key(schemas, kind):
    Draft7Validator.check_schema(schemas[kind])
    keywords = {*Draft7Validator.META_SCHEMA["properties"], "patternErrorMessage"}
    for path, part in parts(schemas[kind]):
        assert set(part) <= keywords, path
        assert all(child.get("description") for child in part.get("properties", {}).values()), path


def test_the_examples_the_profiles_and_the_manuals_files_are_valid(project, schemas):
    project.trawl("init")
    project.trawl("init", "--site")
    sweeps = [*ROOT.glob("sweeps/*.yaml"), *ROOT.glob("sweeps/*/*.yaml"), project.folder / "sweep.yaml"]
    sites = [*ROOT.glob("deploy/sites/*.yaml"), project.folder / "site.yaml"]
    files = [("sweep", path) for path in sweeps] + [
        ("site", path) for path in sites if path.stem != "_retired"
    ]
    documents = [(kind, path, load(path.read_text())) for kind, path in files]
    for page in PAGES:
        for shown in [load(block) for language, block in code_blocks(page) if language == "yaml"]:
            if not isinstance(shown, dict):
                continue
            if {"workload", "stages", "clusters"} & set(shown):
                documents.append(("sweep", page, load(COMMAND) | shown))
            elif {"scheduler", "extends"} & set(shown):
                documents.append(("site", page, shown))
    assert len(documents) > len(files) > 20
    assert [
        (path, found) for kind, path, shown in documents if (found := complaints(schemas[kind], shown))
    ] == []


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("sweep", "name: no workload"),
        ("sweep", "workload: {command: [sh], model: mlp, dataset: synthetic}"),
        ("sweep", "workload: {model: resnet, dataset: synthetic}"),
        ("sweep", BUILTIN + "stages: [{sweep: {num_worker: [1]}}]"),
        ("sweep", COMMAND + "stage: []"),
        ("sweep", COMMAND + "stages: []"),
        ("sweep", COMMAND + "stages: [{gpus: 4}]"),
        ("sweep", COMMAND + "stages: [{baseline: yes}]"),
        ("sweep", COMMAND + "stages: [{sweep: {lr: {from: 1}}}]"),
        ("sweep", COMMAND + "resources: {mem: 32}"),
        ("sweep", COMMAND + "resources: {time: 30}"),
        ("sweep", COMMAND + "resources: {cpus: [2, 0]}"),
        ("sweep", COMMAND + "tolerance: 3"),
        ("sweep", COMMAND + "work: {samples: 1, epochs: 1}"),
        ("sweep", COMMAND + "clusters: [{workdir: /tmp}]"),
        ("site", "name: no-scheduler"),
        ("site", "scheduler: lsf"),
        ("site", LOCAL + "gpus: [a100]"),
        ("site", LOCAL + "gpus: {a100: {memory: 80}}"),
        ("site", LOCAL + "directives: [exclusive]"),
    ],
)
def test_a_mistake_is_refused_by_both(project, schemas, kind, text):
    assert complaints(schemas[kind], load(text))
    plan(project, kind, text, status=2)


@pytest.mark.parametrize(("kind", "start"), [("sweep", COMMAND), ("site", LOCAL)])
def test_a_schema_has_the_keys_and_choices_that_the_readers_have(project, schemas, kind, start):
    """A reader that meets an unknown name lists those that it knows."""
    listed = {}
    for path, part in parts(schemas[kind]):
        if "properties" in part and "object" in part["type"]:
            listed[path, True] = set(part["properties"])
        # A data set with no path may be named alone, and any other word is answered as a missing mapping.
        elif "enum" in part and path[-1] != "dataset":
            listed[path, False] = set(part["enum"])
    # The keys under `detect` are looked up, and not listed. A cluster or a site cannot sweep.
    listed = {(path, is_map): names for (path, is_map), names in listed.items() if path != ("detect",)}
    assert len(listed) > 10
    read = {
        (path, is_map): choices_given(project, kind, start, path, {STRANGE: 1} if is_map else STRANGE)
        for path, is_map in listed
    }
    assert {where: (names, listed[where]) for where, names in read.items() if names != listed[where]} == {}
