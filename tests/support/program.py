"""Runs the hearth program as its users do: from a script, or on a terminal."""

import fcntl
import os
import re
import select
import subprocess
import termios
import time
from pathlib import Path
from typing import Any, Self

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = os.environ.get("HEARTH_PROGRAM", str(ROOT / "build" / "hearth"))
PATIENCE = 60  # seconds; only ends a test that hangs


def command(*arguments: object) -> list[str]:
    return [PROGRAM, *map(str, arguments)]


def hearth(*arguments: object, piped: bytes = b"", **options: Any) -> tuple[int, str, str]:
    """The exit status, stdout and stderr."""
    options.setdefault("timeout", PATIENCE)
    result = subprocess.run(command(*arguments), input=piped, capture_output=True, **options)
    return result.returncode, result.stdout.decode(), result.stderr.decode(errors="replace")


def output(*arguments: object, **options: Any) -> str:
    """The stdout of a run that must succeed."""
    status, out, err = hearth(*arguments, **options)
    assert status == 0, err
    return out


def refusal(*arguments: object, **options: Any) -> str:
    """The message of a run that must fail cleanly."""
    status, out, err = hearth(*arguments, **options)
    assert (status, out, err.count("hearth: error: ")) == (1, "", 1), (status, out, err)
    return err


class Terminal:
    """hearth on a pseudo-terminal."""

    def __init__(self, *arguments: object) -> None:
        self.screen, side = os.openpty()
        termios.tcsetwinsize(side, (24, 200))
        self.process = subprocess.Popen(
            command(*arguments),
            stdin=side,
            stdout=side,
            stderr=side,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        os.close(side)
        self.unread = b""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()
        os.close(self.screen)

    def type(self, keys: str) -> None:
        os.write(self.screen, keys.encode())

    def until(self, pattern: str) -> str:
        """What appears up to the end of the pattern's next match."""
        deadline = time.monotonic() + PATIENCE
        while not (match := re.search(pattern.encode(), self.unread, re.DOTALL)):
            ready = select.select([self.screen], [], [], max(0, deadline - time.monotonic()))[0]
            try:
                more = os.read(self.screen, 65536) if ready else b""
            except OSError:  # the program has ended
                more = b""
            assert more, f"{pattern!r} is not in {self.unread[-2000:]!r}"
            self.unread += more
        seen, self.unread = self.unread[: match.end()], self.unread[match.end() :]
        return seen.decode(errors="replace")

    def until_prompt(self) -> str:
        """What appears until the chat waits for keys."""
        seen = self.until(r"\x1b\[\?2004h.*?> ")
        self.wait_until_idle()
        return seen

    def wait_until_idle(self) -> None:
        """The line editor prints before it reads, and a Ctrl-C that comes in between wakes nothing."""
        status = Path(f"/proc/{self.process.pid}/stat")
        while self.process.poll() is None and status.read_text().rpartition(") ")[2][0] != "S":
            time.sleep(0.001)

    def say(self, line: str) -> str:
        self.type(line + "\r")
        return self.until_prompt()
