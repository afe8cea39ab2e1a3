"""Turns file edits in a git history into replies for `hearth bench --replay`, as JSON lines on stdout.

Each prompt holds a file and a commit's subject, and its reply is the whole file after that commit.
"""

import argparse
import json
import subprocess
from collections.abc import Iterator

from tokenizers import Tokenizer

MOST_CHANGED_LINES = 20


def git(repository: str, *arguments: str) -> str:
    result = subprocess.run(["git", "-C", repository, *arguments], capture_output=True, check=False)
    return result.stdout.decode(errors="replace")


def edits(repository: str, pattern: str) -> Iterator[tuple[str, str, str]]:
    """The commit, subject and path of each small change to a file, the latest first."""
    options = ["--no-merges", "--no-renames", "--diff-filter=M", "--numstat", "--format=%x00%H %s"]
    for record in git(repository, "log", *options, "--", pattern).split("\0")[1:]:
        head, *files = filter(None, record.split("\n"))
        commit, _, subject = head.partition(" ")
        for added, removed, path in (line.split("\t") for line in files):
            if added != "-" and 0 < int(added) <= MOST_CHANGED_LINES - int(removed):
                yield commit, subject, path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository")
    parser.add_argument("--files", default="*.py", help="a git pathspec")
    parser.add_argument("--half", type=int, choices=[0, 1], default=0, help="tune on one, report the other")
    parser.add_argument("--count", type=int, default=8)
    parser.add_argument("--bytes", type=int, nargs=2, default=[1000, 3000], help="least and most in a file")
    parser.add_argument("--tokenizer", help="write ids from this tokenizer.json, for models with no real one")
    flags = parser.parse_args()
    tokenizer = Tokenizer.from_file(flags.tokenizer) if flags.tokenizer else None

    seen: set[str] = set()
    for commit, subject, path in edits(flags.repository, flags.files):
        if path in seen or sum(path.encode()) % 2 != flags.half:
            continue
        before, after = (git(flags.repository, "show", f"{at}:{path}") for at in (f"{commit}~", commit))
        if not all(flags.bytes[0] <= len(text) <= flags.bytes[1] for text in (before, after)):
            continue
        texts = {
            "prompt": f"This is {path}:\n```\n{before}```\nChange it, and write it out whole: {subject}\n",
            "reply": f"```\n{after}```\n",
        }
        fields = {key: tokenizer.encode(text).ids if tokenizer else text for key, text in texts.items()}
        print(json.dumps({"name": f"{commit[:8]} {path}", **fields}))
        seen.add(path)
        if len(seen) == flags.count:
            return


if __name__ == "__main__":
    main()
