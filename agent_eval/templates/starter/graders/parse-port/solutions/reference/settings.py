"""Reads settings from text."""


class SettingsError(Exception):
    pass


def parse_flag(text):
    return text.strip().lower() in ("1", "yes", "true")


def parse_port(text):
    try:
        return int(text)
    except ValueError as error:
        raise SettingsError(f"not a port: {text!r}") from error
