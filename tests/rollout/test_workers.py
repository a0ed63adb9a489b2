import subprocess
import sys

import pytest

from tests.servers import wait_until


@pytest.mark.slow
def test_a_worker_ends_with_the_process_that_it_watches_whatever_getppid_says():
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as watched:
        code = (
            f"from marl_stats.rollout import workers; workers._start_process({watched.pid}); print(flush=True); input()"
        )
        with subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as worker:
            worker.stdout.readline()
            assert worker.poll() is None
            watched.kill()
            wait_until(lambda: worker.poll() is not None)
