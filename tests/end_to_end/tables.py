"""Reads trawl's tables back, as the programs that they are meant for would."""

import csv
import io
import json
import re
import subprocess
import zlib
from xml.etree import ElementTree

AWKWARD = ["=1+1", "<script>", "a|b", "50%_&"]
RENDER = "import markdown, sys; print(markdown.markdown(sys.stdin.read(), extensions=['tables']))"
LATEX_WORDS = {r"\textless{}": "<", r"\textgreater{}": ">", r"\textbar{}": "|", "{}": ""}


def read_csv(text):
    return list(csv.DictReader(io.StringIO(text)))


def cells_of_csv(text):
    cells = [cell for line in csv.reader(io.StringIO(text)) for cell in line]
    assert not [cell for cell in cells if cell.startswith(("=", "@"))]
    return cells


def cells_of_markdown(text, python):
    html = subprocess.run([python, "-c", RENDER], input=text, text=True, capture_output=True, check=True)
    page = ElementTree.fromstring(f"<body>{html.stdout}</body>")
    assert {element.tag for element in page.iter()} <= set(
        "body h1 h2 p code table thead tbody tr th td".split()
    )
    return [element.text or "" for element in page.iter() if element.tag in ("h2", "th", "td")]


def cells_of_latex(text):
    columns = len(re.match(r"\\begin\{tabular\}\{([lr]+)\}", text)[1])
    cells = []
    for line in re.findall(r"(.*) \\\\$", text, re.MULTILINE):
        assert len(line.split(" & ")) == columns
        for cell in line.split(" & "):
            assert not re.search(r"(?<!\\)[%&_#$]|[<>|^~]", cell)
            for command, letter in LATEX_WORDS.items():
                cell = cell.replace(command, letter)
            cells.append(re.sub(r"\\(.)", r"\1", cell))
    return cells


def assert_stays_text(project, python, arguments, texts):
    """Each of the texts is whole within some cell, in every format."""
    written = {name: project.trawl(*arguments, "--format", name).stdout for name in ("csv", "md", "latex")}
    for cells in (
        cells_of_csv(written["csv"]),
        cells_of_markdown(written["md"], python),
        cells_of_latex(written["latex"]),
    ):
        assert [text for text in texts if not any(text in cell for cell in cells)] == []


def journal_line(record):
    text = json.dumps(record)
    return f"{zlib.crc32(text.encode()):08x} {text}\n"


def exported_row(sweep_id, number, rate, margin=0.005, **fields):
    """A row as `export --format json` writes it, for figures that no real run gives on demand."""
    params = fields.pop("params", {"x": 1})
    return {
        "trial_id": f"{sweep_id}-a{number}",
        "sweep": "net",
        "sweep_id": sweep_id,
        "stage": "only",
        "mode": "train",
        "cluster": "lab",
        "gpu": "a100",
        "params": params,
        "swept": params,
        "resources": {"cpus": 4},
        "state": "done" if rate else "failed",
        "samples_per_s": rate,
        "ci95": [rate * (1 - margin), rate * (1 + margin)] if rate and margin else None,
        "ended": 1_700_000_000 + number,
        "provenance": {"host": "node1"},
    } | fields
