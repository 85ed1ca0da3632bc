"""`python -m rootbench`."""

from rootbench.cli import main

main()
