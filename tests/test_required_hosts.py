"""EMULUA_TEST_REQUIRE turns the skip of a missing host into a failure."""

import pytest

from tests.hosts import HOSTS, not_on_windows, required_hosts

OPTIONAL = {
    "mgba-0.11": "EMULUA_TEST_MGBA_PREFIX",
    "mesen-core": "EMULUA_TEST_MESEN_CORE",
    "bizhawk-real": "EMULUA_TEST_EMUHAWK",
}


@not_on_windows
@pytest.mark.parametrize("name", OPTIONAL)
@pytest.mark.parametrize("required", [True, False])
def test_a_missing_host_fails_only_if_it_is_required(home, tmp_path, monkeypatch, name, required):
    monkeypatch.delenv(OPTIONAL[name], raising=False)
    monkeypatch.setenv("EMULUA_TEST_REQUIRE", ", ".join(other for other in HOSTS if required or other != name))
    with pytest.raises((pytest.fail.Exception, pytest.skip.Exception), match=OPTIONAL[name]) as raised:
        HOSTS[name](home, tmp_path)
    assert raised.type is (pytest.fail.Exception if required else pytest.skip.Exception)


def test_a_name_that_is_no_host_is_refused(monkeypatch):
    monkeypatch.setenv("EMULUA_TEST_REQUIRE", "mgba,mesen")
    with pytest.raises(pytest.UsageError, match="names mesen; the hosts are mgba, "):
        required_hosts()
