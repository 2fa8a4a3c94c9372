"""What every rank does in `test_ranks.py`. Each makes the whole problem, and keeps its rows.

To run some cases by hand: `mpirun -n 2 python -m mpi4py rank_cases.py [CASE...]`.
"""

import contextlib
import copy
import itertools
import os
import pickle
import signal
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import libraries
import numpy as np
import pytest
import scipy.sparse as sp
import sparsefront as sf
from matrices import assert_close, definite, dense, general, poisson
from mpi4py import MPI
from scipy.sparse.linalg import splu, spsolve

WORLD = MPI.COMM_WORLD
IS_LAST, ALONE = WORLD.rank == WORLD.size - 1, WORLD.size == 1
CASES = []


def case(function):
    CASES.append(function)
    return function


def own_rows(size, comm=WORLD):
    return slice(size * comm.rank // comm.size, size * (comm.rank + 1) // comm.size)


def on_last(there, elsewhere):
    return there if IS_LAST else elsewhere


def whole(x):
    return np.concatenate([part for part in WORLD.allgather(x) if part is not None])


GRID = poisson(8, 3)
ROWS = own_rows(512)
BLOCK, B, X = GRID[ROWS], dense(512)[ROWS], spsolve(GRID.tocsc(), dense(512))


def assert_solves(f, scale=1):
    assert_close(scale * whole(f.solve(B)), X)


@contextlib.contextmanager
def raises_from_last(kind, words=None):
    """Every rank raises this class of exception, which names the last rank."""
    with pytest.raises(kind, match=words) as caught:
        yield
    assert type(caught.value) is kind
    if isinstance(caught.value, sf.Error):
        assert caught.value.mpi_rank == (None if ALONE else WORLD.size - 1)
    elif not ALONE:
        assert caught.value.__notes__ == [f"It was raised on MPI rank {WORLD.size - 1}."]


@case
def against_scipy():
    for dtype, layout in [("float64", "csr"), ("float32", "csc"), ("complex64", "coo"), ("complex128", "csr")]:
        indefinite = sp.csr_array(definite(150, dtype) - sp.diags(32 * (np.arange(150) % 3 == 0), dtype=dtype))
        for A, method in [(definite(150, dtype), "cholesky"), (indefinite, "ldl"), (general(150, dtype), "lu")]:
            rows, b, reference = own_rows(150), dense((150, 3), dtype), splu(A.tocsc())
            block = A[rows].asformat(layout)
            f = sf.factorize(block, comm=WORLD)
            assert (f.shape, f.rows, f.dtype, f.report.method) == ((150, 150), rows, dtype, method)
            for trans in "NTH":
                assert_close(whole(f.solve(b[rows], trans)), reference.solve(b, trans))
            assert np.allclose(f.slogdet(), np.linalg.slogdet(A.toarray()), rtol=1e-4, atol=1e-4)
            if method != "lu":
                assert f.inertia() == ((150, 0, 0) if method == "cholesky" else (100, 50, 0))
            for scale, given in [(2, 2 * block.data), (4, 4 * A[rows].tolil())]:
                assert_close(scale * whole(f.refactor(given).solve(b[rows, 0])), reference.solve(b[:, 0]))
            assert f.report.analyses == 1


@case
def report_and_condition():
    f = sf.factorize(BLOCK, comm=WORLD)
    assert_solves(f)
    assert f.report.backward_error < 1e-12 and f.report.out_of_core is None
    assert len(f.report.memory_bytes_per_part) == WORLD.size and min(f.report.memory_bytes_per_part) > 0
    assert f.reciprocal_condition() == pytest.approx(sf.factorize(GRID).reciprocal_condition(), rel=0.5)
    assert "512 by 512 float64" in repr(f)


@case
def solve_and_analyse():
    assert_close(whole(sf.solve(BLOCK.astype("float32"), B, comm=WORLD)), X)
    assert_close(whole(sf.solve(BLOCK.astype(int), (1 + 2j) * B, comm=WORLD)), (1 + 2j) * X)
    f = sf.factorize(BLOCK, comm=WORLD, analysis=sf.analyse(BLOCK, comm=WORLD))
    assert_solves(f)
    assert f.report.analyses == 0


@case
def the_whole_matrix_on_one_rank():
    A, b = GRID.astype("float32"), dense((512, 2), "complex64")
    for given, options in [(A, {}), (sp.tril(A), {"triangle": "symmetric"})]:
        f = sf.factorize(on_last(given, None), comm=WORLD, **options)
        x = f.refactor(on_last(2 * given.data, None)).solve(on_last(b, None))
        assert (f.dtype, f.rows, x is None) == ("float32", slice(0, on_last(512, 0)), not IS_LAST)
        assert_close(2 * whole(x), spsolve(GRID.tocsc(), b.astype(complex)))
    assert_close(whole(sf.solve(on_last(A, None), on_last(dense(512), None), comm=WORLD)), X)
    assert sf.solve(None, None, comm=WORLD) is None


@case
def an_empty_rank():
    starts = [0, 512] if ALONE else [0, *np.linspace(0, 512, WORLD.size).astype(int)]
    rows = slice(*starts[WORLD.rank :][:2])
    block = GRID[rows] if rows.stop else GRID[rows].astype("complex64")
    f, b = sf.factorize(block, comm=WORLD), np.outer(dense(512), [1, 2])
    assert (f.rows, f.dtype) == (rows, "float64")
    assert_close(whole(f.refactor(2 * GRID[rows]).solve(b[rows] if rows.stop else [])), np.outer(X, [0.5, 1]))


@case
def arrays_on_a_gpu():
    for name in "cupy-cuda", "emulator-cuda":
        with contextlib.suppress(pytest.skip.Exception):
            xp = libraries.library(name)
            f = sf.factorize(xp.matrix(BLOCK), comm=WORLD)
            assert_close(2 * whole(xp.result(f.refactor(xp.array(2 * BLOCK.data)).solve(xp.array(B)))), X)
            assert f.report.device == xp.device
            f = sf.factorize(on_last(xp.matrix(GRID), None), comm=WORLD)
            x = f.solve(xp.array(dense(512)[f.rows]))
            assert_close(whole(xp.result(x)), X)


@case
def the_device_of_each_rank():
    """The automatic device is a GPU if there is one, however small the matrix. Ranks may have different devices."""
    try:
        device = sf.factorize(GRID, device="cuda").report.device
    except sf.DeviceError:
        device = "cpu"
    f = sf.factorize(BLOCK, comm=WORLD)
    assert f.report.device == ("cpu" if os.environ.get("SPARSEFRONT_DEVICE") == "cpu" else device)
    f = sf.factorize(BLOCK, comm=WORLD, device=on_last(device, "cpu"))
    assert f.report.device == on_last(device, "cpu")
    assert_solves(f)


@case
def other_communicators():
    half = WORLD.Split(WORLD.rank % 2)
    rows = own_rows(512, half)
    f = sf.factorize(GRID[rows], comm=half)
    half.Free()
    assert np.allclose(f.solve(dense(512)[rows]), X[rows])
    with pytest.raises(sf.InputError, match="freed"):
        sf.factorize(BLOCK, comm=half)

    # A receive that the caller has open does not take the solver's messages.
    pending = WORLD.irecv()
    assert_solves(sf.factorize(BLOCK, comm=WORLD))
    WORLD.send("own", (WORLD.rank + 1) % WORLD.size)
    assert pending.wait() == "own"


@case
def the_next_factorization_frees_a_dropped_duplicate():
    freed, comm = [], WORLD.Dup()
    comm.Set_attr(MPI.Comm.Create_keyval(lambda *_: "duplicate", lambda _, __, value: freed.append(value)), "original")
    f = sf.factorize(BLOCK, comm=comm)
    assert_solves(sf.factorize(BLOCK, comm=WORLD))
    del f
    # Freeing it from the garbage collector could deadlock on a lock of mpi4py's.
    assert freed == []
    assert_solves(sf.factorize(BLOCK, comm=WORLD))
    assert freed == ["duplicate"]


@case
def bad_arguments_of_a_new_factorization():
    for kind, words, block, options in [
        (sf.InputError, "two dimensions", "matrix", {}),
        (TypeError, "integers", BLOCK.toarray().astype(str), {}),
        (TypeError, "no such option", BLOCK, {"colour": 1}),
        (sf.InputError, "triangle must be", BLOCK, {"triangle": "lower"}),
        (sf.InputError, "one device", BLOCK, {"gpus": [0, 0]}),
        (sf.DeviceError, None, BLOCK, {"device": "cuda:99"}),
    ]:
        with raises_from_last(kind, words):
            sf.factorize(on_last(block, BLOCK), comm=WORLD, **on_last(options, {}))
    broken = BLOCK.copy()
    broken.indices[0] = on_last(999, broken.indices[0])
    with raises_from_last(sf.InputError, "999"):
        sf.factorize(broken, comm=WORLD)
    with pytest.raises(sf.InputError, match="QR"):
        sf.factorize(BLOCK, comm=WORLD, method="qr")


@case
def bad_arguments_of_later_calls():
    f = sf.factorize(BLOCK, comm=WORLD)
    for kind, words, call, good, bad in [
        (sf.InputError, "has the shape", f.solve, B, B[1:]),
        (sf.InputError, "is None", f.solve, B, None),
        (TypeError, "integers", f.solve, B, B.astype(str)),
        (sf.InputError, "trans", lambda trans: f.solve(B, trans), "N", "X"),
        (sf.InputError, "values were given", f.refactor, 2 * BLOCK.data, BLOCK.data[1:]),
        (sf.InputError, "is None", f.refactor, 2 * BLOCK, None),
        (sf.InputError, "pattern differs", f.refactor, 2 * BLOCK, np.ones(BLOCK.shape)),
        (TypeError, "complex", f.refactor, 2 * BLOCK, 1j * BLOCK),
    ]:
        with raises_from_last(kind, words):
            call(on_last(bad, good))
        assert_solves(f)
    assert f.report.factorizations == 1


@case
def ranks_that_differ():
    if ALONE:
        return
    f = sf.factorize(BLOCK, comm=WORLD)
    for kind, words, call in [
        (TypeError, "float32 on rank", lambda: sf.factorize(on_last(BLOCK.astype("float32"), BLOCK), comm=WORLD)),
        (sf.InputError, "columns|by 512", lambda: sf.factorize(on_last(BLOCK[:, 1:], BLOCK), comm=WORLD)),
        (sf.InputError, "its own rows", lambda: sf.factorize(GRID, comm=WORLD)),
        (sf.InputError, "options", lambda: sf.factorize(BLOCK, comm=WORLD, method=on_last("lu", "ldl"))),
        (TypeError, "complex128 on rank", lambda: f.solve(on_last(1j * B, B))),
        (sf.InputError, "shape of a row", lambda: f.solve(on_last(B[:, None], B))),
        (sf.InputError, "different calls", lambda: f.solve(B, on_last("T", "N"))),
        (sf.InputError, "has called slogdet", on_last(f.slogdet, f.inertia)),
    ]:
        with pytest.raises(kind, match=words):
            call()
        assert_solves(f)


@case
def faults_of_the_values():
    f = sf.factorize(BLOCK, comm=WORLD, method="cholesky")
    for kind, words, value in [(sf.InputError, "row 511", np.nan), (sf.NotPositiveDefiniteError, "column 511", -1)]:
        faulty = GRID.copy()
        faulty[511, 511] = value
        with pytest.raises(kind, match=words) as caught:
            f.refactor(faulty[ROWS])
        assert caught.value.mpi_rank is None
    assert_solves(f.refactor(BLOCK))
    rows = own_rows(3)
    with pytest.raises(sf.NumericalError, match="only a solver on one rank") as caught:
        sf.solve(np.arange(1.0, 10).reshape(3, 3)[rows], np.eye(3)[rows, 0], comm=WORLD)
    assert caught.value.unknown in range(3)


class Stop(Exception):
    pass


class Unpicklable(Exception):
    def __init__(self, first, second):
        super().__init__(f"{first} and {second}")


class Trigger:
    """A progress callback that, once armed, acts once on the last rank."""

    act = None

    def __call__(self, phase, share):
        act, self.act = self.act, None
        if act and IS_LAST:
            act()


def throw(error):
    raise error


@case
def an_exception_in_the_callback():
    with raises_from_last(ZeroDivisionError):
        sf.factorize(BLOCK, comm=WORLD, progress=on_last(lambda *_: 1 / 0, None))
    trigger = Trigger()
    f = sf.factorize(BLOCK, comm=WORLD, progress=trigger)
    for kind, words, act in [
        (Stop, "enough", lambda: throw(Stop("enough"))),
        (Unpicklable if ALONE else sf.Error, "1 and 2", lambda: throw(Unpicklable(1, 2))),
        (RuntimeError, "inside refactor", f.inertia),
    ]:
        trigger.act = act
        with raises_from_last(kind, words):
            f.refactor(2 * BLOCK)
        assert_solves(f, 2)


@case
def ctrl_c_in_the_solver():
    trigger, signals = Trigger(), []
    f = sf.factorize(BLOCK, comm=WORLD, progress=trigger)

    def press_ctrl_c():
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    trigger.act, inherited = press_ctrl_c, signal.signal(signal.SIGINT, signal.default_int_handler)
    with raises_from_last(KeyboardInterrupt):
        f.refactor(2 * BLOCK)
    assert_solves(f, 2)

    # A handler that raises nothing lets all ranks go on.
    trigger.act = press_ctrl_c
    signal.signal(signal.SIGINT, lambda number, _: signals.append(number))
    assert_solves(f.refactor(4 * BLOCK), 4)
    assert signals == on_last([signal.SIGINT], [])
    signal.signal(signal.SIGINT, inherited)


@case
def ctrl_c_at_every_line_of_a_solve():
    """Python raises KeyboardInterrupt between any two lines, which a trace function can do on purpose."""
    f = sf.factorize(BLOCK, comm=WORLD)

    def interrupt_after(lines):
        is_inside = False

        def trace(frame, event, _):
            nonlocal lines, is_inside
            if frame.f_code.co_name == "_solve" and event in ("call", "return"):
                is_inside = event == "call"
            if is_inside and event == "line" and (lines := lines - 1) < 0:
                raise KeyboardInterrupt
            return trace

        return trace

    for lines in itertools.count():
        sys.settrace(on_last(interrupt_after(lines), None))
        try:
            x = f.solve(B)
        except KeyboardInterrupt:
            x = None
        sys.settrace(None)
        assert WORLD.allgather(x is None) == [x is None] * WORLD.size
        if x is not None:
            break
    assert lines > 30
    assert_close(whole(x), X)


@case
def another_thread():
    f = sf.factorize(BLOCK, comm=WORLD, threads=2, progress=lambda *_: None)
    if MPI.Query_thread() >= MPI.THREAD_SERIALIZED:
        with ThreadPoolExecutor(1) as pool:
            pool.submit(lambda: assert_solves(f.refactor(2 * BLOCK), 2)).result()


@case
def pickling_and_forking():
    f = sf.factorize(BLOCK, comm=WORLD)
    for duplicate in pickle.dumps, copy.copy:
        with pytest.raises(TypeError, match="cannot be pickled"):
            duplicate(f)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        child = os.fork()
    if child == 0:
        refused = 0
        try:
            for call in f.inertia, lambda: sf.factorize(BLOCK, comm=WORLD):
                with pytest.raises(RuntimeError, match="forked"):
                    call()
                refused += 1
        finally:
            os._exit(refused)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 2
    assert_solves(f)


@case
def after_mpi_has_ended():
    """It must come last. One factorization is dropped here, and one as Python exits."""
    global kept
    f, kept = sf.factorize(BLOCK, comm=WORLD), sf.factorize(BLOCK, comm=WORLD)
    MPI.Finalize()
    for call in f.inertia, lambda: sf.factorize(BLOCK, comm=WORLD):
        with pytest.raises(RuntimeError, match="finalized"):
            call()
    assert f.report.factorizations == 1


if __name__ == "__main__":
    for each in CASES:
        if each.__name__ in sys.argv[1:] or not sys.argv[1:]:
            # After a hang, the last of these lines tells where.
            print(each.__name__, flush=True)
            each()
    print("All cases passed.")
