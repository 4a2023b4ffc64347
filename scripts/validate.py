"""`clearnav validate`, for `isaaclab -p scripts/validate.py`."""

import sys

from clearnav.cli import main

if __name__ == "__main__":
    sys.exit(main(["validate", *sys.argv[1:]]))
