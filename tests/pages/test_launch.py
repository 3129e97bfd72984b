import os
import signal
import sys

import pytest

from tests.helpers import until
from tests.pages.driver import DOUBTMAP, serving

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="its browser is a shell script")


def test_the_command_opens_a_browser_and_stops_quietly_on_ctrl_c(tmp_path):
    browser, opened = tmp_path / "browser", tmp_path / "opened"
    browser.write_text(f'#!/bin/sh\necho "$1" > {opened}.new && mv {opened}.new {opened}\n')
    browser.chmod(0o755)
    command = [part for part in DOUBTMAP if part != "--no-browser"]
    with serving(command, tmp_path, BROWSER=str(browser), DISPLAY=":0") as server:
        until(opened.exists)
        assert opened.read_text().strip() == server.url
        os.kill(server.pid, signal.SIGINT)
        os.waitid(os.P_PID, server.pid, os.WEXITED | os.WNOWAIT)
        assert "Traceback" not in server.log.read_text()
