import pytest

from auditsite import cli


def test_a_crash_does_not_exit_as_if_it_had_found_tampering(monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["counterfoil", "verify", "bundle.zip"])
    monkeypatch.setattr("django.core.management.execute_from_command_line", lambda _: 1 / 0)
    with pytest.raises(SystemExit) as ended:
        cli.main()
    assert ended.value.code == 2 and "ZeroDivisionError" in capsys.readouterr().err
