"""The environment variables that tune sandboxes."""

import os
from pathlib import Path

from agent_eval.core.errors import InputError

# Where pip, npm, curl, git and their like look for certificates.
CA_VARIABLES = (
    "SSL_CERT_FILE",
    "PIP_CERT",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "NODE_EXTRA_CA_CERTS",
)
CA_PATH = "/tmp/.agent-eval-ca.pem"


def default_image() -> str:
    return os.environ.get("AGENT_EVAL_IMAGE") or "python:3.12-slim"


def build_network() -> str | None:
    return os.environ.get("AGENT_EVAL_BUILD_NETWORK") or None


def ca_bundle() -> bytes | None:
    """The certificates that set-up commands and Dockerfile builds trust, if not their image's own."""
    for variable in ("AGENT_EVAL_CA_BUNDLE", "SSL_CERT_FILE"):
        if path := os.environ.get(variable):
            try:
                return Path(path).read_bytes()
            except OSError as error:
                raise InputError(
                    f"{variable} names {path}, which cannot be read: {error.strerror}",
                    "Name a file of PEM certificates, or unset the variable.",
                ) from error
    return None
