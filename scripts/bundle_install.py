"""Install the bundle that this file is in. Needs only Python: no network, pip or compiler."""

import argparse
import hashlib
import json
import os
import platform
import shlex
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

FORMAT = 1
BUNDLE = Path(__file__).resolve().parent


def check_bundle() -> str:
    """Refuse a bundle that is damaged or meant for another machine. Returns its package."""
    try:
        manifest = json.loads((BUNDLE / "bundle.json").read_text(encoding="utf-8"))
    except (OSError, ValueError):
        sys.exit(f"error: {BUNDLE} has no readable bundle.json. Copy the whole bundle again.")
    if manifest["format"] != FORMAT:
        sys.exit("error: this bundle has another format. Use the install.py that came with it.")
    wanted = "Python {python} on {system} {machine}".format(**manifest)
    found = (
        "Python {}.{} on ".format(*sys.version_info) + f"{platform.system()} {platform.machine()}"
    )
    if wanted != found:
        sys.exit(
            f"error: this bundle is for {wanted}, and this is {found}.\n"
            "Run it with that Python, or make the bundle again with --python and --platform."
        )
    if not manifest["files"]:
        sys.exit("error: this bundle is unfinished. Run the command that made it again.")
    for name, expected in manifest["files"].items():
        if not (BUNDLE / name).is_file() or sha256(BUNDLE / name) != expected:
            sys.exit(f"error: {name} is missing or damaged. Copy it again.")
    return str(manifest["package"])


def sha256(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def install(environment: Path) -> None:
    # With uv, since pip rejects one of fairseq's dependencies and Debian's Python comes without it.
    (uv_wheel,) = BUNDLE.glob("wheels/uv-*.whl")
    wheels = [wheel.name for wheel in BUNDLE.glob("wheels/*.whl")]
    with tempfile.TemporaryDirectory(dir=environment.parent) as scratch:
        with zipfile.ZipFile(uv_wheel) as archive:
            (member,) = (name for name in archive.namelist() if name.endswith(("/uv", "/uv.exe")))
            uv = Path(archive.extract(member, scratch))
        uv.chmod(0o755)
        # A cache beside the environment lets uv link the files, and goes away with the scratch.
        base = [str(uv), "--no-config", "--offline", "--quiet", "--cache-dir", f"{scratch}/cache"]
        for command in (
            ["venv", "--allow-existing", "--python", sys.executable, str(environment)],
            ["pip", "install", "--no-index", "--no-deps", "--reinstall", "--link-mode", "hardlink",
             "--python", str(environment), *wheels],
        ):  # fmt: skip
            if subprocess.run(base + command, cwd=BUNDLE / "wheels").returncode:
                sys.exit("error: the installation failed. uv's message is above.")


def use_bundled_models(environment: Path) -> None:
    """Give the environment's Python offline defaults. The user's own variables still win."""
    defaults = {"HF_HUB_OFFLINE": "1"}
    if (BUNDLE / "models").is_dir():
        defaults["HF_HUB_CACHE"] = str(BUNDLE / "models")
    (site,) = environment.glob("Lib/site-packages" if os.name == "nt" else "lib/*/site-packages")
    lines = [
        f"import os; os.environ.setdefault({key!a}, {value!a})\n" for key, value in defaults.items()
    ]
    (site / "padless_bundle.pth").write_text("".join(lines), encoding="ascii")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=BUNDLE / "env", help="default: env")
    environment = parser.parse_args().folder.resolve()
    package = check_bundle()
    taken = environment.is_file() or (environment.is_dir() and any(environment.iterdir()))
    if taken and not (environment / "pyvenv.cfg").is_file():
        sys.exit(f"error: {environment} exists and is not a virtual environment. Name another.")
    try:
        environment.parent.mkdir(parents=True, exist_ok=True)
        install(environment)
        use_bundled_models(environment)
    except OSError as error:
        sys.exit(f"error: could not install into {environment}: {error}. Name another folder.")
    programs = environment / ("Scripts" if os.name == "nt" else "bin")
    program = str(programs / ("padless" if package == "padless" else "train"))
    quoted = subprocess.list2cmdline([program]) if os.name == "nt" else shlex.quote(program)
    print(f"Installed {package}. Try:\n  {quoted}")


if __name__ == "__main__":
    main()
