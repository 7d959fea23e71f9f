"""Gather a package's wheels and the models named into one folder, for a machine with no network.

Run it as `uv run scripts/bundle.py`. See docs/install.md.
"""

import argparse
import hashlib
import json
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import requests
from packaging.pylock import PackageSdist, PylockSelectError

from bundle_models import copy_model
from pins import ROOT, SIBLINGS, find_uv
from platforms import PLATFORMS, PYTHONS, LockedFile, export_lock, select_files

FORMAT = 1
MANIFEST = "bundle.json"


def parse_arguments() -> argparse.Namespace:
    here = next((name for name, platform in PLATFORMS.items() if platform.is_here), None)
    python = "{}.{}".format(*sys.version_info)
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("package", choices=["padless", *SIBLINGS])
    add("--extra", choices=["npu"], help="add torch_npu to hf_trainer")
    add("--platform", choices=PLATFORMS, default=here, required=not here, help="default: this one")
    add(
        "--python", choices=PYTHONS, default=python, help="the offline machine's; default: this one"
    )
    add("--model", action="append", default=[], metavar="NAME", help="a hub model; may be repeated")
    add("--out", type=Path, help="default: bundles/PACKAGE-PLATFORM")
    arguments = parser.parse_args()

    target = PLATFORMS[arguments.platform]
    if arguments.extra and (arguments.package, target.system) != ("hf_trainer", "Linux"):
        parser.error("--extra npu is for hf_trainer on Linux")
    if arguments.package == "fairseq_bart" and not target.is_here:
        parser.error(f"fairseq must be compiled, so make this bundle on {arguments.platform}")
    out = arguments.out or ROOT / "bundles" / f"{arguments.package}-{arguments.platform}"
    if out.exists() and not (out / MANIFEST).is_file() and (out.is_file() or any(out.iterdir())):
        parser.error(f"{out} exists and is not a bundle; choose another --out")
    arguments.out = out.resolve()
    return arguments


def sha256(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def download(file: LockedFile, folder: Path) -> Path:
    """Fetch a file and check it against the lock. One that is already whole is kept."""
    path = folder / file.filename
    expected = file.hashes.get("sha256")
    if path.is_file() and sha256(path) == expected:
        return path
    if file.url is None:
        shutil.copy(ROOT / str(file.path), path)
    else:
        try:
            with requests.get(file.url, stream=True, timeout=300) as reply, path.open("wb") as copy:
                reply.raise_for_status()
                copy.writelines(reply.iter_content(1 << 20))
        except requests.RequestException as error:
            sys.exit(f"error: could not fetch {path.name}: {error}\nThe same command carries on.")
    if expected not in (None, sha256(path)):
        sys.exit(f"error: {path.name} arrived damaged. The same command fetches it again.")
    return path


def build_wheel(source: Path, folder: Path, python: str) -> Path:
    # Only fairseq's wheel depends on the Python that builds it.
    options = ["--python", python] if source.name.startswith("fairseq-") else []
    with tempfile.TemporaryDirectory() as scratch:
        command = [find_uv(), "build", "--quiet", "--wheel", "--out-dir", scratch, *options]
        if subprocess.run([*command, source], cwd=ROOT).returncode:
            sys.exit(f"error: could not build {source.name}.")
        (wheel,) = Path(scratch).glob("*.whl")
        return Path(shutil.copy(wheel, folder))


def gather_wheels(files: list[LockedFile], package: str, folder: Path, python: str) -> None:
    folder.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(4) as pool:
        folders = [Path(scratch) if isinstance(file, PackageSdist) else folder for file in files]
        paths = list(pool.map(download, files, folders))
        paths += {ROOT / "packages" / name for name in ("core", package.replace("padless", "core"))}
        wheels = {
            path if path.suffix == ".whl" else build_wheel(path, folder, python) for path in paths
        }
    for stale in set(folder.glob("*.whl")) - wheels:
        stale.unlink()


def main() -> None:
    arguments = parse_arguments()
    out, target = arguments.out, PLATFORMS[arguments.platform]
    extra = ["--extra", arguments.extra] if arguments.extra else []
    lock = export_lock(arguments.package, ["--group", "bundle", *extra])
    try:
        files = list(select_files(lock, target, arguments.python).values())
    except PylockSelectError as error:
        sys.exit(f"error: {arguments.package} does not run on {arguments.platform}: {error}")

    manifest = {
        "format": FORMAT,
        "package": arguments.package,
        "system": target.system,
        "machine": target.machine,
        "python": arguments.python,
        "files": {},  # empty until the bundle is whole
    }
    out.mkdir(parents=True, exist_ok=True)
    (out / MANIFEST).write_text(json.dumps(manifest), encoding="utf-8")
    shutil.copy(Path(__file__).with_name("bundle_install.py"), out / "install.py")
    for name in arguments.model:
        print(f"Fetching {name}", file=sys.stderr)
        copy_model(name, out / "models")
    print(f"Fetching {len(files)} packages", file=sys.stderr)
    gather_wheels(files, arguments.package, out / "wheels", arguments.python)

    contents = [*out.glob("wheels/*.whl"), *out.glob("models/*/snapshots/*/*")]
    manifest["files"] = {
        path.relative_to(out).as_posix(): sha256(path) for path in sorted(contents)
    }
    (out / MANIFEST).write_text(json.dumps(manifest, indent=2), encoding="utf-8")
    size = sum(path.stat().st_size for path in contents)
    print(f"Wrote {out} ({size / 1e6:,.0f} MB). Copy it to the other machine, and there run:")
    print(f"  python{arguments.python} install.py")


if __name__ == "__main__":
    main()
