"""Outside tools for tests, each installed on first use into its own folder under `.tools/`."""

import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from filelock import FileLock
from uv import find_uv_bin

TOOLS = Path(__file__).parents[2] / ".tools"

AWS_CDK = "2.1149.0"
AWS_SAM_CLI = "1.170.0"
AWSLAMBDARIC = "4.2.3"
SYNAPSE = "1.163.2"
MATRIX_JS_SDK = "43.0.0"
EMULATE = "0.12.2"  # Exactly this: version 1 under the same name is an unrelated package.
NODE = 24

CHROMIUM_OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


def unavailable(reason):
    """A contributor's machine may lack a tool. CI may not, or a test could stop running unnoticed."""
    if os.environ.get("CI"):
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


def program(name):
    return shutil.which(name) or unavailable(f"{name} is not on PATH")


def cdk():
    """The `cdk` command."""
    return _npm_package("aws-cdk", AWS_CDK) / "node_modules/.bin/cdk"


def matrix_js_sdk():
    """A folder in which Node.js finds the package."""
    return _npm_package("matrix-js-sdk", MATRIX_JS_SDK)


def emulate():
    """A folder in which Node.js finds Vercel's emulator of Slack and other services."""
    return _npm_package("emulate", EMULATE)


def recent_node():
    """The system's Node.js if it is new enough for matrix-js-sdk, and otherwise conda-forge's."""
    version = subprocess.run([program("node"), "--version"], capture_output=True, text=True).stdout
    if int(version[1:].partition(".")[0]) >= NODE:
        return program("node")
    home = TOOLS / f"nodejs-{NODE}"
    _install(home, [program("micromamba"), "create", "--yes", "--prefix", home, "-c", "conda-forge", f"nodejs={NODE}"])
    return home / "bin/node"


def synapse_python():
    return _environment("matrix-synapse", SYNAPSE, sys.executable)


def chromium():
    """The system's Chromium, to start with `CHROMIUM_OFFLINE`. Only in CI do we install a system package."""
    if not shutil.which("chromium") and os.environ.get("CI") and os.geteuid() == 0:
        apt = [program("apt-get"), "--quiet", "--yes", "--option", "DPkg::Lock::Timeout=120"]
        _run("chromium", [*apt, "update"], [*apt, "install", "--no-install-recommends", "chromium"])
    return program("chromium")


def alertmanager():
    """The program, and the folder to run it in.

    It is the system's, or else Debian's package, unpacked: installing that would start a service on every interface.
    """
    if found := shutil.which("prometheus-alertmanager") or shutil.which("alertmanager"):
        return found, None
    home, apt = TOOLS / "prometheus-alertmanager", [program("apt-get"), "--quiet"]
    # Package lists of its own need no root, and leave the system's as they are.
    own = ["-o", f"Dir::State::Lists={home}/lists", "-o", f"Dir::Cache={home}/cache", "-o", "Acquire::Retries=3"]
    own += ["-o", "APT::Sandbox::User=root", "-o", "Acquire::Languages=none"]
    unpack = 'cd "$0" && "$@" && dpkg-deb --extract ./*.deb . && rm -r ./*.deb lists cache'
    # Debian's build has the folder of its templates compiled in. A relative path of the same length replaces it.
    relocate = ["env", "LC_ALL=C", "sed", "-i", "s|/usr/share/prometheus/|usr//share/prometheus/|g"]
    binary = home / "usr/bin/prometheus-alertmanager"
    _install(
        home,
        ["mkdir", "-p", home / "lists/partial", home / "cache/archives/partial"],
        [*apt, *own, "update"],
        ["sh", "-c", unpack, home, *apt, *own, "download", "prometheus-alertmanager"],
        [*relocate, binary],
    )
    return binary, home


def sam_python():
    """A Python that can import `samcli`, which pins a boto3 of its own."""
    return _environment("aws-sam-cli", AWS_SAM_CLI, sys.executable)


def lambda_emulator():
    """Lambda's runtime interface emulator, which ships with SAM and needs no Docker."""
    processor = "x86_64" if platform.machine() == "x86_64" else "arm64"
    (emulator,) = sam_python().parents[1].glob(f"lib/*/site-packages/samcli/local/rapid/aws-lambda-rie-{processor}")
    return emulator


def lambda_python(interpreter, version):
    """A Python that holds Lambda's runtime client and none of Sol's dependencies."""
    return _environment("awslambdaric", AWSLAMBDARIC, interpreter, suffix=f"-python{version}")


def _npm_package(package, version):
    home = TOOLS / f"{package}-{version}"
    quiet = ["--no-audit", "--no-fund", "--no-update-notifier"]
    _install(home, [program("npm"), "install", *quiet, "--ignore-scripts", "--prefix", home, f"{package}@{version}"])
    return home


def _environment(package, version, interpreter, suffix=""):
    home = TOOLS / f"{package}-{version}{suffix}"
    python = home / "bin/python"
    _install(
        home,
        [find_uv_bin(), "venv", "--no-project", "--no-python-downloads", "--python", interpreter, home],
        [find_uv_bin(), "pip", "install", "--python", python, f"{package}=={version}"],
    )
    return python


def _install(home, *commands):
    TOOLS.mkdir(exist_ok=True)
    with FileLock(f"{home}.lock"):
        if (home / "installed").exists():
            return
        shutil.rmtree(home, ignore_errors=True)
        _run(home.name, *commands)
        (home / "installed").touch()


def _run(name, *commands):
    for command in commands:
        result = subprocess.run(command, capture_output=True, text=True)
        if result.returncode:
            unavailable(f"cannot install {name}: {result.stderr[-1000:]}")
