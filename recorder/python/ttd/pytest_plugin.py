"""The options of `pytest --ttd`. Nothing more is loaded without the flag."""

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("ttd", "time-travel debugging")
    group.addoption("--ttd", action="store_true", help="keep a trace of each failing test")
    group.addoption(
        "--ttd-dir",
        default="ttd-traces",
        metavar="DIR",
        help="where the traces go (default: ttd-traces)",
    )
    for name, meaning in {
        "include": "also record a path, module or module:qualname",
        "exclude": "leave out code that matches",
    }.items():
        group.addoption(
            f"--ttd-{name}", action="append", default=[], metavar="PATTERN", help=meaning
        )
    group.addoption("--ttd-no-redact", action="store_true", help="leave secrets in the traces")


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("ttd"):
        from ._pytest_traces import Traces

        config.pluginmanager.register(Traces(config), "ttd-traces")
