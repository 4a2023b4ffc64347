"""`python -m clearnav` is the `clearnav` command."""

from clearnav.cli import main

raise SystemExit(main())
