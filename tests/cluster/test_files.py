"""The files in cluster/, against the schemas and linters of the systems that read them."""

import json
import re
import shlex
import shutil
import subprocess
from importlib.metadata import version
from pathlib import Path

import jsonschema
import pytest
import typer.main
import yaml

from raysim.cli.app import app

ROOT = Path(__file__).parents[2]
CLUSTER = ROOT / "cluster"
RAYJOB_DEFINITION = ROOT.parent / "shared/schemas/ray.io_rayjobs.yaml"


def load(path):
    return yaml.safe_load(path.read_text())


def closed(schema):
    """Kubernetes refuses a field that a schema does not name, and JSON Schema allows it."""
    if "properties" in schema:
        fields = {name: closed(field) for name, field in schema["properties"].items()}
        return schema | {"properties": fields, "additionalProperties": False}
    return schema | {"items": closed(schema["items"])} if "items" in schema else schema


@pytest.mark.skipif(not RAYJOB_DEFINITION.exists(), reason="needs KubeRay's definition")
def test_the_rayjob_is_valid():
    [v1] = [v for v in load(RAYJOB_DEFINITION)["spec"]["versions"] if v["name"] == "v1"]
    validator = jsonschema.Draft4Validator(closed(v1["schema"]["openAPIV3Schema"]))
    job = load(CLUSTER / "rayjob.yaml")
    validator.validate(job)
    job["spec"]["rayClusterSpec"]["authOption"] = {}
    assert not validator.is_valid(job)


def test_the_rayjob_names_the_ray_that_raysim_installs():
    named = load(CLUSTER / "rayjob.yaml")["spec"]["rayClusterSpec"]["rayVersion"]
    assert named.split(".")[:2] == version("ray").split(".")[:2]


def test_the_launcher_file_is_valid():
    import ray

    schema = json.loads((Path(ray.__file__).parent / "autoscaler/ray-schema.json").read_text())
    jsonschema.validate(load(CLUSTER / "launcher.yaml"), schema)


@pytest.mark.parametrize(
    "command",
    [
        "actionlint scheduled-run.yml",
        "shellcheck slurm.sh",
        # The slow checks would ask a registry about the base image.
        "tally lint --no-config --slow-checks=off --fail-level=warning Dockerfile",
    ],
)
def test_the_linter_is_content(command):
    tool, *arguments = command.split()
    if not shutil.which(tool):
        pytest.skip(f"needs {tool}")
    result = subprocess.run([tool, *arguments], cwd=CLUSTER, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_the_image_copies_files_that_exist():
    for line in re.findall(r"^COPY (.*)", (CLUSTER / "Dockerfile").read_text(), re.MULTILINE):
        assert all((ROOT / source).exists() for source in line.split()[:-1])


@pytest.mark.parametrize("name", ["rayjob.yaml", "launcher.yaml", "slurm.sh", "scheduled-run.yml"])
def test_raysim_has_the_commands_and_options_that_are_used(name):
    commands = typer.main.get_command(app).commands
    used = re.findall(r"\braysim (\w+) ([^|>'\n]*--[^|>'\n]*)", (CLUSTER / name).read_text())
    assert used
    for command, arguments in used:
        options = {word.partition("=")[0] for word in shlex.split(arguments) if word[:2] == "--"}
        assert options <= {option for param in commands[command].params for option in param.opts}
