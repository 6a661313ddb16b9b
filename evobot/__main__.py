"""The entry point of `python -m evobot`."""

from evobot.cli import main

main()
