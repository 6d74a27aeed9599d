"""Each test is one capability. The agent never sees this folder."""

import pytest
import settings


def test_reads_a_port():
    assert settings.parse_port("8080") == 8080


def test_bad_text_raises_our_error():
    with pytest.raises(settings.SettingsError):
        settings.parse_port("eighty")


def test_old_api_kept():
    assert settings.parse_flag(" Yes ") is True
