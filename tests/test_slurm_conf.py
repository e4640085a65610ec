import pytest

from slurmpack.slurm_conf import conf_text, environment_with


def test_a_value_stays_one_value():
    text = conf_text({"Prolog": "/a b/#1\\", "KillWait": 1}, {"NodeName": "n1", "Reason": ""})
    assert text == 'Prolog="/a b/\\#1\\\\"\nKillWait=1\nNodeName=n1 Reason=""\n'


@pytest.mark.parametrize("settings", [{"Prolog": "a\nEpilog=b"}, {"Prolog": '" X="'}, {"A=1 B": 2}])
def test_what_the_file_cannot_hold_is_refused(settings):
    with pytest.raises(ValueError, match=r"slurm\.conf"):
        conf_text(settings)


def test_the_environment_leads_nowhere_else(monkeypatch):
    monkeypatch.setenv("SLURM_CLUSTERS", "production")
    environment = environment_with("/tmp/slurm.conf")
    assert (environment["SLURM_CONF"], environment["TZ"]) == ("/tmp/slurm.conf", "UTC")
    assert "SLURM_CLUSTERS" not in environment
