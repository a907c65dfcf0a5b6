"""`python -m optibench`."""

from optibench.cli import main

raise SystemExit(main())
