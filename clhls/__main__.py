"""`python -m clhls` is the `clhls` command."""

from clhls.cli import main

raise SystemExit(main())
