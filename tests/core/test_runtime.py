"""Threads, forks, interrupts, read-only installs, and the vector arithmetic."""

import multiprocessing
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from datasets import blobs
from numpy.testing import assert_allclose, assert_array_equal
from threadpoolctl import threadpool_info

from discrim import KNN, LDA, QDA
from discrim.compute.jit import OutMatrix, Vector, kernel
from discrim.compute.simd import STRIP, exp, load, log, store
from discrim.compute.threads import map_tasks, reduce_tasks, thread_count

X, Y = blobs(70_000, 3)


@pytest.mark.parametrize("rule", [LDA, QDA, lambda: KNN(k=3)])
def test_many_threads_may_call_one_model(rule):
    model = rule().fit(X, Y)
    before = [library["num_threads"] for library in threadpool_info()]
    with ThreadPoolExecutor(6) as pool:
        found = list(pool.map(model.predict_proba, [X] * 6))
    assert_array_equal(found, [model.predict_proba(X)] * 6)
    assert [library["num_threads"] for library in threadpool_info()] == before


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork here")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_fork_after_use():
    expected = QDA().fit(X, Y).predict_proba(X)

    def child():
        os._exit(int((QDA().fit(X, Y).predict_proba(X) != expected).any()))

    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    process.join(120)
    process.kill()
    assert process.exitcode == 0


def test_results_merge_in_order():
    assert reduce_tasks(lambda i: [i], range(500), list.__add__) == list(range(500))


def test_an_interrupt_abandons_the_other_tasks_and_the_pool_lives_on():
    started = []

    def work(i):
        started.append(i)
        if i == 3:
            raise KeyboardInterrupt
        threading.Event().wait(0.001)

    with pytest.raises(KeyboardInterrupt):
        map_tasks(work, range(5000))
    assert len(started) < 2500
    assert map_tasks(abs, [-1, -2]) == [1, 2]


def test_threads_are_limited_by_the_environment_and_inside_tasks(monkeypatch):
    assert set(map_tasks(lambda _: thread_count(), range(4))) == {1}
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert set(map_tasks(lambda _: threading.get_ident(), range(99))) == {threading.get_ident()}


def test_kernels_run_where_no_cache_can_be_written():
    # With this locator alone, Numba finds no place for a cache, as in a read-only install.
    environment = {**os.environ, "NUMBA_CACHE_LOCATOR_CLASSES": "ZipCacheLocator"}
    program = (
        "import numpy as np; from discrim.decision import make_decision;"
        "print(make_decision('ab', np.ones(2)).choose(np.array([[.2, .8]])))"
    )
    run = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True)
    assert run.stdout.strip() == b"[1]"
    assert b"compiling" in run.stderr


@kernel
def exp_and_log(x: Vector, out: OutMatrix):
    for i in range(0, len(x), STRIP):
        value = exp(load(x, i, STRIP))
        store(out, i, value)
        store(out, len(x) + i, log(value))


def test_vector_exp_and_log_have_full_precision():
    x = np.r_[np.linspace(-690, 690, 1024 * STRIP - 3), -1e9, -np.inf, np.nan]
    out = np.empty((2, len(x)))
    exp_and_log(x, out)
    assert_allclose(out[0], np.exp(x), rtol=5e-16)
    assert_allclose(out[1, :-3], x[:-3], rtol=5e-16, atol=3e-16)
