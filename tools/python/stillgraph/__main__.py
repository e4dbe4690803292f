"""`python -m stillgraph` is the `stillgraph` command."""

from _stillgraph_command import main

main()
