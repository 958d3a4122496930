import json

from typer.testing import CliRunner

from pypto_cli import app


def cli(*arguments, status=0):
    """Runs `pypto` in this process. Gives its JSON, its output, or on a failure all it said."""
    result = CliRunner().invoke(app, [*map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == status, result.output
    if "--json" in arguments:
        return json.JSONDecoder().raw_decode(result.stdout)[0]
    return result.output if status else result.stdout
