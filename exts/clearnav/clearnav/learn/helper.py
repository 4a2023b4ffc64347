"""The program of a worker that `start_team` started: `python -m clearnav.learn.helper MEETING RANK SIZE`."""

import os
import sys
import threading
from contextlib import suppress
from pathlib import Path

from clearnav.errors import InputError
from clearnav.learn.team import local_team
from clearnav.learn.trainer import follow, torch_device


def _exit_with_leader() -> None:
    os.read(sys.stdin.fileno(), 1)  # returns when the leader's end of the pipe closes
    os._exit(1)


def main() -> None:
    meeting, rank, size = sys.argv[1:]
    threading.Thread(target=_exit_with_leader, daemon=True).start()
    print("ready", flush=True)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # nobody reads the pipe from here on
    # The leader meets the same bad input, and reports it.
    with local_team(Path(meeting), int(rank), int(size)) as team, suppress(InputError):
        follow(team, torch_device("cpu"))


if __name__ == "__main__":
    main()
