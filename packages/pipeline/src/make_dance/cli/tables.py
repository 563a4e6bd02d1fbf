"""Scores on the terminal."""

from collections.abc import Mapping

from rich.console import Console
from rich.table import Table


def print_table(columns: Mapping[str, Mapping[str, str]]) -> None:
    """A line for each score that any column has."""
    table = Table("", *columns)
    for name in dict.fromkeys(name for cells in columns.values() for name in cells):
        table.add_row(name, *(cells.get(name, "") for cells in columns.values()))
    Console().print(table)
