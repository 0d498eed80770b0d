"""A study on the terminal."""

from rich.text import Text

from asyncbench.display.tables import plain_table, print_tables, results_console
from asyncbench.display.text import printable
from asyncbench.report.sheets import mistake_sheets
from asyncbench.report.study import Study


def print_report(study: Study) -> None:
    """The verdicts come last, where the eye lands."""
    console = results_console()
    sheets = list(mistake_sheets(study.cells, study.mistakes))
    for sheet in sheets:
        table = plain_table(sheet.headings[0], sheet.headings[1:])
        for row in sheet.rows:
            table.add_row(*(Text(printable("\n".join(entry))) for entry in row))
        console.print(Text(printable(sheet.title), style="bold"), table, "", sep="\n")
    if sheets:
        console.print(Text(f"{sheets[0].legend}\n", style="dim"))
    print_tables(study.summary)
