"""How the build comes by Chart.js on a machine that has no package of it."""

import hashlib
import subprocess

import pytest
from project import ROOT

LIBRARY = b"/*!\n * Chart.js v3.9.1\n */"
PROJECT = f"""
cmake_minimum_required(VERSION 3.21)
project(finding NONE)
set(CMAKE_SYSTEM_PREFIX_PATH "")
include("{ROOT}/cmake/ChartJs.cmake")
trawl_find_chartjs(found)
file(WRITE "${{CMAKE_BINARY_DIR}}/found" "${{found}}")
"""


@pytest.fixture
def configure(tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(PROJECT)
    (tmp_path / "release.js").write_bytes(LIBRARY)

    def run(*options, status=0):
        """What was found, and what was said."""
        source = f"-DTRAWL_CHARTJS_URL={(tmp_path / 'release.js').as_uri()}"
        command = ["cmake", "-G", "Ninja", "-B", "build", source, *options]
        result = subprocess.run(command, cwd=tmp_path, text=True, capture_output=True)
        assert result.returncode == status, result.stderr
        return not status and (tmp_path / "build/found").read_text(), " ".join(result.stderr.split())

    return run


def test_a_download_is_used_only_if_it_has_the_pinned_hash(configure, tmp_path):
    found, said = configure()
    assert not found and "does not have the expected hash" in said and "tables but no charts" in said
    right = f"-DTRAWL_CHARTJS_SHA256={hashlib.sha256(LIBRARY).hexdigest()}"
    # After a failure it is not tried again unasked.
    assert not configure(right)[0]
    assert configure(right, "-DTRAWL_DOWNLOAD=ON") == (str(tmp_path / "build/chart.min.js"), "")


def test_the_build_goes_on_if_the_download_fails(configure, tmp_path):
    (tmp_path / "release.js").unlink()
    found, said = configure()
    assert not found and "could not be downloaded" in said


def test_a_file_can_be_named_and_must_be_chart_js(configure, tmp_path):
    assert configure(f"-DTRAWL_CHARTJS={tmp_path}/release.js") == (f"{tmp_path}/release.js", "")
    assert "not chart.min.js" in configure(f"-DTRAWL_CHARTJS={tmp_path}/CMakeLists.txt", status=1)[1]
