"""What the command prints does not depend on the locale, and its help shows flags as flags."""

import os
import subprocess
import sys

from typer.testing import CliRunner

from tcascade.cli.main import app


def test_piped_output_is_utf8_in_any_locale():
    program = "from tcascade.cli import main; main.app = lambda: print('\\u0141\\u00f3d\\u017a'); main.run()"
    printed = subprocess.check_output(
        [sys.executable, "-c", program], env=os.environ | {"PYTHONIOENCODING": "cp1252"}
    )
    assert printed.decode().strip() == "Łódź"


def test_flags_show_no_type():
    for arguments in ([], ["fit"]):
        shown = CliRunner().invoke(app, [*arguments, "--help"]).output
        assert "Show this message" in shown and "bool" not in shown.lower()
