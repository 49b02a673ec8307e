"""Keeps the tests from the user's selftest records, and ends the output with "N passed, N failed"."""

import os

import pytest


@pytest.fixture(scope="session", autouse=True)
def private_state(tmp_path_factory):
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))


def pytest_unconfigure(config):
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if reporter is None or hasattr(config, "workerinput"):
        return
    passed, failed, errors, skipped = (
        len(reporter.stats.get(outcome, [])) for outcome in ("passed", "failed", "error", "skipped")
    )
    reporter.write_line(f"{passed} passed, {failed + errors} failed" + f", {skipped} skipped" * bool(skipped))
