"""Builds the wheel with maturin, and adds the `kqml` command to it. Builds the sdist too.

maturin packs either a module or a program, so the program is built here first.
`pip install --config-settings profile=dev ./python` builds faster, and runs slower.
"""

import json
import os
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

import maturin

HERE = Path(__file__).resolve().parent
SCRIPTS = HERE / "wheel.data" / "scripts"
# What cargo needs of the workspace. The manifests name the benchmarks and examples.
SOURCES = """
    Cargo.toml Cargo.lock LICENSE-* README.md src/**/* docs/*.md grammar/**/* benches/*.rs
    examples/*.rs cli/Cargo.toml cli/src/**/* cli/benches/**/*.rs python/*.toml python/*.py
    python/LICENSE-* python/src/*.rs python/kqmlkit/*.*
""".split()


def build_command(profile: str) -> Path:
    cargo = shutil.which("cargo")
    if cargo is None:
        raise SystemExit("building kqmlkit needs Rust 1.95 or later, and cargo is not on the PATH")
    arguments = "build --locked -p kqml-cli --bin kqml".split()
    arguments += ["--profile", profile, "--message-format", "json-render-diagnostics"]
    built = subprocess.run([cargo, *arguments], stdout=subprocess.PIPE, check=True)
    programs = (json.loads(line).get("executable") for line in built.stdout.splitlines())
    return Path(next(program for program in programs if program))


def build_wheel(
    wheel_directory: str,
    config_settings: dict[str, str] | None = None,
    metadata_directory: str | None = None,
) -> str:
    wheel_directory = os.path.abspath(wheel_directory)
    # In an sdist, the build begins one folder up.
    os.chdir(HERE)
    profile = (config_settings or {}).get("profile", "dist")
    command = build_command(profile)
    SCRIPTS.mkdir(parents=True, exist_ok=True)
    try:
        shutil.copy(command, SCRIPTS)
        settings = {"build-args": f"--profile {profile} --strip"}
        return str(maturin.build_wheel(wheel_directory, settings, metadata_directory))
    finally:
        shutil.rmtree(SCRIPTS.parent)


def build_sdist(sdist_directory: str, config_settings: dict[str, str] | None = None) -> str:
    """Packs the workspace as it is laid out here. maturin's own sdist would lack the command."""
    sdist_directory = os.path.abspath(sdist_directory)
    os.chdir(HERE)
    with tempfile.TemporaryDirectory() as scratch:
        # maturin wants this folder even for the metadata.
        SCRIPTS.mkdir(parents=True, exist_ok=True)
        try:
            info = Path(scratch, maturin.prepare_metadata_for_build_wheel(scratch))
        finally:
            shutil.rmtree(SCRIPTS.parent)
        project = Path(scratch, "pyproject.toml")
        build_system = (HERE / "pyproject.toml").read_text().split("\n\n")[0]
        project.write_text(build_system.replace('["."]', '["python"]') + "\n")

        files = {"PKG-INFO": info / "METADATA", "pyproject.toml": project}
        for pattern in SOURCES:
            for path in filter(Path.is_file, HERE.parent.glob(pattern)):
                files[path.relative_to(HERE.parent).as_posix()] = path
        name = f"{info.stem}.tar.gz"
        with tarfile.open(Path(sdist_directory, name), "w:gz", dereference=True) as archive:
            for place, path in sorted(files.items()):
                archive.add(path, f"{info.stem}/{place}", filter=without_owner)
    return name


def without_owner(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "", ""
    return entry
