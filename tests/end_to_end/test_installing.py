"""cmake --install and the packages, made from the programs that are already built."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from builds import needs_portable, needs_worker
from manual import broken_links
from project import PROGRAMS, ROOT, acts
from unprivileged import AS_USER, USER, unprivileged_project

BUILD = PROGRAMS.parent
SCRIPT = "import time, trawl\nfor batch in trawl.measure(range(10**9), samples=4):\n    time.sleep(0.002)\n"
BRIEFLY = ["--cluster=local", "--set=measure.max_time=0.1s", "--set=remeasure=0"]


def output_of(*command, **keys):
    result = subprocess.run(command, text=True, capture_output=True, **keys)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """Moved after it was installed."""
    home = tmp_path_factory.mktemp("home")
    output_of("cmake", "--install", BUILD, "--prefix", home / "first")
    return (home / "first").rename(home / "my programs")


@pytest.fixture(scope="module")
def packaging():
    return Path(os.environ.get("TRAWL_TEST_PACKAGING") or pytest.skip("TRAWL_TEST_PACKAGING is not set"))


@pytest.fixture(scope="module")
def packages(tmp_path_factory, packaging):
    folder = tmp_path_factory.mktemp("packages")
    script = 'source "$0/deploy/lib/all.sh" && make_packages "$@"'
    output_of("bash", "-c", script, ROOT, packaging, BUILD, folder)
    return folder


@pytest.fixture(scope="module")
def from_archive(packages):
    (archive,) = packages.glob("*.tar.gz")
    output_of("sha256sum", "--check", f"{archive}.sha256", cwd=packages)
    output_of("tar", "-xf", archive, "-C", packages)
    return packages / archive.name.removesuffix(".tar.gz")


@pytest.fixture(scope="module")
def from_deb(packages):
    (deb,) = packages.glob("*.deb")
    assert re.fullmatch(r"libc6 \(>= 2\.\d+\)\n", output_of("dpkg-deb", "--field", deb, "Depends"))
    output_of("dpkg-deb", "--extract", deb, packages / "root")
    return packages / "root/usr"


@pytest.fixture(scope="module")
def from_wheel(packages, packaging):
    (wheel,) = packages.glob(f"trawl-*-py3-none-manylinux_2_*_{os.uname().machine}.whl")
    output_of("sha256sum", "--check", f"{wheel}.sha256", cwd=packages)
    output_of(packaging, "-m", "venv", "--without-pip", packages / "venv")
    output_of(packaging, "-m", "pip", "--python", packages / "venv", "install", "--no-index", wheel)
    return packages / "venv"


@pytest.fixture(
    params=[
        "installed",
        pytest.param("from_archive", marks=needs_portable),
        pytest.param("from_deb", marks=needs_portable),
        pytest.param("from_wheel", marks=needs_portable),
    ]
)
def prefix(request, project):
    folder = request.getfixturevalue(request.param)
    project.program = folder / "bin/trawl"
    return folder


def test_it_finds_its_schemas_profiles_templates_and_reporter(project, prefix):
    project.trawl("init")
    schema = re.match(r"# yaml-language-server: \$schema=(.*)", (project.folder / "sweep.yaml").read_text())[
        1
    ]
    assert Path(schema).is_relative_to(prefix)
    assert json.loads(Path(schema).read_text()) == project.json("schema", "sweep")

    project.write("train.py", SCRIPT)
    project.sweep([{}], workload={"command": ["python3", "train.py"]})
    scripts = project.json("plan", "sweep.yaml", "--cluster", "mila", "--scripts", "scripts")["scripts"]
    assert "#SBATCH" in (project.folder / scripts[0]).read_text()
    (best,) = project.json("run", "sweep.yaml", *BRIEFLY)
    assert 0 < best["samples_per_s"] <= 2000


def test_it_has_the_manual_and_the_completions(prefix):
    pages = list((prefix / "share/doc/trawl").glob("**/*.md"))
    assert {"README.md", "NOTICES.md", "tutorial.md"} <= {page.name for page in pages}
    assert broken_links(prefix / "share/doc/trawl/docs/guides/install.md") == []
    assert (prefix / "share/doc/trawl/sweeps/pytorch/train_classifier.py").exists()
    for shell, place in [("bash", "bash-completion/completions/trawl"), ("zsh", "zsh/*/_trawl")]:
        (script,) = prefix.glob(f"share/{place}")
        assert script.read_text() == output_of(prefix / "bin/trawl", "completion", shell)


@needs_portable
def test_a_package_has_no_worker_and_init_then_run_works_all_the_same(project, from_archive):
    assert sorted(path.name for path in (from_archive / "bin").iterdir()) == ["trawl", "trawl-runner"]
    project.program = from_archive / "bin/trawl"
    assert "trawl_example.py" in project.trawl("init").stdout
    smaller = ["--set=params.batch_size=2", "--set=stages.tune.sweep.batch_size=[2]"]
    project.trawl("run", "sweep.yaml", *BRIEFLY, *smaller)
    assert set(project.states()) == {"done"} and project.json("advise")["request"]
    project.sweep([{}], workload={"model": "mlp", "dataset": "synthetic"})
    assert "trawl build-worker" in project.trawl("run", "sweep.yaml", status=1).stderr


@needs_portable
def test_the_packages_hold_the_portable_programs_and_their_licences(from_archive, from_deb, from_wheel):
    for prefix in [from_archive, from_deb, from_wheel]:
        for program in ["trawl", "trawl-runner"]:
            assert (prefix / "bin" / program).read_bytes() == (PROGRAMS / "portable" / program).read_bytes()
        licences = prefix / "share/doc/trawl/licences"
        assert re.search(r"^yaml-cpp \d", (licences / "SOURCES").read_text(), re.MULTILINE)
        assert "Jesse Beder" in (licences / "libyaml-cpp-dev").read_text()


@needs_portable
def test_the_wheel_has_the_python_api_and_every_part_has_one_version(from_wheel):
    script = "import trawl, importlib.metadata as m; print(list(trawl.measure('ab')), m.version('trawl'))"
    version = output_of(from_wheel / "bin/trawl", "--version").split()[1]
    assert output_of(from_wheel / "bin/python", "-I", "-c", script) == f"['a', 'b'] {version}\n"
    assert not list(from_wheel.rglob("site-packages/sitecustomize.py"))
    assert f"VERSION {version} " in (ROOT / "worker/CMakeLists.txt").read_text()
    assert f'version = "{version}"' in (ROOT / "worker/python/pyproject.toml").read_text()


@needs_portable
def test_a_user_without_root_installs_the_wheel_and_takes_a_job_script_to_advice(slurm, packages, packaging):
    with unprivileged_project(slurm) as user:
        home = user.folder.parent
        wheel, uv = (shutil.copy(file, home) for file in [*packages.glob("*.whl"), packaging.with_name("uv")])
        user.write("train.py", SCRIPT)
        user.write("job.sh", "#!/bin/bash\n#SBATCH --gres=gpu:v100:1 --time=1:00:00\nsrun python3 train.py\n")
        output_of("chown", "-R", USER, home)
        user.environment["PATH"] = f"{home}/.local/bin:{user.environment['PATH']}"
        user.environment["SLURM_CONF"] = str(slurm.folder / "alpha/slurm.conf")
        install = [uv, "tool", "install", "--offline", "--python=/usr/bin/python3", wheel]
        output_of(*AS_USER, *install, cwd=home, env=user.environment)
        said = user.trawl("run", "job.sh", "--set=measure.max_time=0.3s", "--set=remeasure=0")
        assert "It trains at" in said.stdout and re.search(
            r"Submitted sweep job \(\w+\) to alpha", said.stderr
        )
        user.trawl("advise", "-o", "faster.sh")
        assert "srun python3 train.py" in (user.folder / "faster.sh").read_text()


def test_a_build_from_the_source_says_what_it_lacks(packaging, tmp_path):
    hidden = [f"-Ccmake.define.CMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in ("fmt", "yaml-cpp")]
    pip = [packaging, "-m", "pip", "install", "--no-build-isolation", "--no-index", "--target", tmp_path]
    result = subprocess.run([*pip, *hidden, ROOT], text=True, capture_output=True)
    assert result.returncode == 1
    assert "still needs: fmt, yaml-cpp." in result.stderr and "micromamba create" in result.stderr


@needs_worker
def test_an_installed_worker_is_what_init_starts_from(project, installed):
    project.program = installed / "bin/trawl"
    project.trawl("init")
    assert not (project.folder / "trawl_example.py").exists()
    start = project.write(
        "sweep.yaml", (project.folder / "sweep.yaml").read_text().partition("  - name: data")[0]
    )
    project.trawl("run", start, *BRIEFLY)
    assert project.rows()[0]["provenance"]["libtorch"]


@needs_portable
def test_an_installed_trawl_sends_the_portable_programs_over_ssh(project, sshd, installed):
    project.program = installed / "bin/trawl"
    project.write("far.yaml", sshd.site(scheduler="local"))
    project.sweep(acts("fine"), clusters=[{"site": "far.yaml", "copy": ["workload.py"]}])
    project.trawl("run", "sweep.yaml")
    (sent,) = sshd.workdir.glob(".trawl/sweeps/*/trawl")
    assert sent.read_bytes() == (PROGRAMS / "portable/trawl").read_bytes()


@pytest.mark.parametrize("system", ["lmod", "modulecmd"])
def test_the_module_puts_trawl_on_the_path_and_takes_it_off(installed, tmp_path, system):
    commands = {Path(path).name: path for path in os.environ.get("TRAWL_TEST_MODULES", "").split(":")}
    command = commands.get(system) or pytest.skip(f"TRAWL_TEST_MODULES names no {system}")
    # Sites link a package's module file into a tree of their own.
    (version,) = (installed / "share/modulefiles/trawl").iterdir()
    (tmp_path / "trawl").mkdir()
    (tmp_path / "trawl" / version.name).symlink_to(version)
    script = """eval "$("$0" bash load trawl)"; type -p trawl; trawl --version; trawl-runner --version
                eval "$("$0" bash unload trawl)"; echo "$PATH" """
    environment = {"PATH": "/usr/bin:/bin", "HOME": str(tmp_path), "MODULEPATH": str(tmp_path)}
    assert output_of("bash", "-ec", script, command, env=environment).splitlines() == [
        str(installed / "bin/trawl"),
        f"trawl {version.name}",
        f"trawl-runner {version.name}",
        environment["PATH"],
    ]
