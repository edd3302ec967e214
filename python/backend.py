"""Builds the wheel with maturin, and adds the `kqml` command to it.

maturin packs either a module or a program, so the program is built here first.
`pip install --config-settings profile=dev ./python` builds faster, and runs slower.
"""

import json
import shutil
import subprocess
from pathlib import Path

import maturin

SCRIPTS = Path(__file__).parent / "wheel.data" / "scripts"


def build_command(profile: str) -> Path:
    cargo = shutil.which("cargo")
    if cargo is None:
        raise SystemExit("building kqmlkit needs Rust 1.95 or later, and cargo is not on the PATH")
    # With both packages named, cargo picks the module's features, so the two builds share work.
    arguments = "build --locked -p kqml-cli -p kqmlkit --bin kqml".split()
    arguments += ["--profile", profile, "--message-format", "json-render-diagnostics"]
    built = subprocess.run([cargo, *arguments], stdout=subprocess.PIPE, check=True)
    programs = (json.loads(line).get("executable") for line in built.stdout.splitlines())
    return Path(next(program for program in programs if program))


def build_wheel(
    wheel_directory: str,
    config_settings: dict[str, str] | None = None,
    metadata_directory: str | None = None,
) -> str:
    profile = (config_settings or {}).get("profile", "dist")
    command = build_command(profile)
    SCRIPTS.mkdir(parents=True, exist_ok=True)
    try:
        shutil.copy(command, SCRIPTS)
        settings = {"build-args": f"--profile {profile} --strip"}
        return str(maturin.build_wheel(wheel_directory, settings, metadata_directory))
    finally:
        shutil.rmtree(SCRIPTS.parent)
