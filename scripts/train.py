"""`clearnav train`, for `isaaclab -p scripts/train.py`."""

import sys

from clearnav.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
