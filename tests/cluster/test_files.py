"""The files in cluster/, against the schemas and linters of the systems that read them."""

import re
import shlex
import shutil
import subprocess
from importlib.metadata import version
from pathlib import Path

import botocore.session
import jsonschema
import pytest
import typer.main
import yaml
from botocore.validate import validate_parameters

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


@pytest.mark.slow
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
    from ray.autoscaler._private.util import prepare_config, validate_config

    validate_config(prepare_config(load(CLUSTER / "launcher.yaml")))


def test_the_launchers_nodes_are_requests_that_ec2_takes():
    request = (
        botocore.session.get_session().get_service_model("ec2").shape_for("RunInstancesRequest")
    )
    for node in load(CLUSTER / "launcher.yaml")["available_node_types"].values():
        assert "ImageId" in node["node_config"]
        validate_parameters(node["node_config"] | {"MinCount": 1, "MaxCount": 1}, request)


def test_the_launchers_head_may_pass_on_the_workers_role():
    resources = load(CLUSTER / "launcher-roles.yaml")["Resources"]
    roles = {
        resource["Properties"]["InstanceProfileName"]: resource["Properties"]["Roles"][0]["Ref"]
        for resource in resources.values()
        if resource["Type"] == "AWS::IAM::InstanceProfile"
    }
    nodes = load(CLUSTER / "launcher.yaml")["available_node_types"]
    head, worker = (
        roles[nodes[name]["node_config"]["IamInstanceProfile"]["Name"]] for name in ("head", "spot")
    )
    [policy] = resources[head]["Properties"]["Policies"]
    passing = {"Action": "iam:PassRole", "Resource": {"Fn::GetAtt": [worker, "Arn"]}}
    assert passing | {"Effect": "Allow"} in policy["PolicyDocument"]["Statement"]


def test_the_image_sets_the_home_under_which_the_launcher_mounts_the_token():
    dockerfile = (CLUSTER / "Dockerfile").read_text()
    [user] = re.findall(r"useradd .* (\w+)$", dockerfile, re.MULTILINE)
    assert f"ENV HOME=/home/{user} " in dockerfile


@pytest.mark.parametrize(
    "command",
    [
        "actionlint scheduled-run.yml ../.github/workflows/tests.yml",
        pytest.param("cfn-lint launcher-roles.yaml", marks=pytest.mark.slow),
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
