"""A real scheduler and real workers, on loopback."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest
from pandas.testing import assert_frame_equal

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Its workers start in a folder of their own, from which the user's file cannot be imported."""
    folder, loopback = tmp_path_factory.mktemp("cluster"), "127.0.0.1"
    with (
        distributed.LocalCluster(n_workers=0, host=loopback, dashboard_address=f"{loopback}:0") as scheduler,
        distributed.Client(scheduler) as client,
    ):
        worker = [sys.executable, "-m", "dask", "worker", scheduler.scheduler_address, "--nthreads", "1"]
        worker += ["--host", loopback, "--no-dashboard", "--dashboard-address", f"{loopback}:0"]
        # With a nanny the worker is a daemon process. Without one, nothing restarts it.
        processes = [
            psutil.Popen(command, cwd=folder, stderr=subprocess.DEVNULL)
            for command in (worker, [*worker, "--no-nanny"])
        ]
        try:
            client.wait_for_workers(2, timeout=120)
            yield client
        finally:
            running = [process for process in processes if process.poll() is None]
            for process in [child for parent in running for child in parent.children(True)] + running:
                with suppress(psutil.NoSuchProcess):  # a test kills one of them
                    process.kill()


def sent_to(cluster):
    """The data sets and learners that the scheduler has handled."""
    return {event[0] for event in cluster.cluster.scheduler.transition_log if event[0].startswith("bytes")}


def test_lockbox_fits_run_on_the_cluster_as_they_do_here(project, cluster):
    there, here = (
        project.run(protocols="tune-once", lockbox=2, splits=2, client=to) for to in (cluster, None)
    )
    assert there.optimism["repeats"].tolist() == [2]
    assert_frame_equal(there.optimism, here.optimism)


def test_a_worker_killed_mid_run_changes_no_score(project, cluster):
    cluster.cluster.scheduler.transition_log.clear()
    (project.folder / "hang-4").touch()
    with ThreadPoolExecutor(1) as background:
        running = background.submit(project.run, "tree", "stump", client=cluster.scheduler.address)
        try:
            psutil.Process(project.wait_for_split(4)).parent().kill()
        finally:
            (project.folder / "hang-4").unlink()
        scores = running.result(timeout=120).scores
    assert len({process for _, process in project.fits()}) > 1
    assert_frame_equal(scores, project.run("tree", "stump").scores)

    assert len(sent_to(cluster)) == 4  # one data set, two learners and the dummy baseline
