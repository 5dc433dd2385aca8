import re

import typer

from slewbench.cli import app


def test_help_lists_every_command_once_under_a_task_on_one_line(cli):
    tasks = cli("--help").stdout.split("\n\n")[3:-1]
    assert len(tasks) > 1
    rows = [row for task in tasks for row in task.splitlines()[1:]]
    assert all(re.fullmatch(r"  \w+ +[A-Z].*[^.]\.", row) for row in rows), rows
    assert sorted(row.split()[0] for row in rows) == sorted(typer.main.get_command(app).commands)
