"""The local web app and its HTTP API. Pages only read; every change goes through the API, which calls `api`."""
