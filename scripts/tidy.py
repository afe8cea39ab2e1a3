"""Run clang-tidy on each source file that has changed since it last passed.

A pass leaves a stamp in the user's cache folder. Its name is a hash of everything of ours that decides the
result, so "changed" needs no git history, and clones share their stamps.
"""

import hashlib
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
STAMPS = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "hearth", "tidy")


@cache
def includes(file: Path) -> list[Path]:
    """The project's files that `file` names in quotes, whether or not an #if leaves them out."""
    names = re.findall(r'^\s*#\s*include\s*"([^"]+)"', file.read_text(), re.MULTILINE)
    paths = (folder / name for name in names for folder in (file.parent, ROOT / "src", ROOT / "tests"))
    return [path.resolve() for path in paths if path.is_file()]


def stamp(source: Path, command: str, version: bytes) -> Path:
    files = [source]
    for file in files:
        files += [header for header in includes(file) if header not in files]
    files += [config for folder in source.parents if (config := folder / ".clang-tidy").is_file()]
    digest = hashlib.sha256(version + command.replace(str(ROOT), "").replace(" -Werror", "").encode())
    for file in files:
        digest.update(hashlib.sha256(file.read_bytes()).digest())
    return STAMPS / digest.hexdigest()


def check(source: Path, passed: Path) -> bool:
    # Warnings are the compiler's business, and clang does not know all of GCC's.
    command = ["clang-tidy", "--quiet", "--extra-arg=-w", "-p", str(ROOT / "build"), str(source)]
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if result.returncode == 0:
        passed.touch()
    else:
        print(result.stdout, flush=True)
    return result.returncode == 0


def main() -> int:
    version = subprocess.check_output(["clang-tidy", "--version"])
    commands: dict[Path, str] = {}
    for entry in json.loads((ROOT / "build" / "compile_commands.json").read_text()):
        source = Path(entry["file"]).resolve()
        commands[source] = commands.get(source, "") + entry["command"]
    stamps = {source: stamp(source, command, version) for source, command in commands.items()}
    changed = {source: passed for source, passed in stamps.items() if not passed.exists()}

    STAMPS.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        failed = list(pool.map(check, changed, changed.values())).count(False)
    print(f"clang-tidy checked {len(changed)} changed files of {len(stamps)}; {failed} have findings")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
