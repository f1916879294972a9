"""`python -m forkyard`."""

from forkyard.cli.main import main

raise SystemExit(main())
