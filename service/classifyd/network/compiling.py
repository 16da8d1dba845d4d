"""How the mathematics is compiled: once, at import, from annotations, and cached on disk."""

import hashlib
import inspect
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, TypeVar, cast, get_args, get_origin

import numba
import numpy as np
from numba import types
from numpy.typing import NDArray

Function = TypeVar("Function", bound=Callable[..., Any])

Floats = Annotated[NDArray[np.float32], types.float32[::1]]
Matrix = Annotated[NDArray[np.float32], types.float32[:, ::1]]
Doubles = Annotated[NDArray[np.float64], types.float64[::1]]
DoubleMatrix = Annotated[NDArray[np.float64], types.float64[:, ::1]]
Indices = Annotated[NDArray[np.int32], types.int32[::1]]
IndexMatrix = Annotated[NDArray[np.int32], types.int32[:, ::1]]
Offsets = Annotated[NDArray[np.int64], types.int64[::1]]
Flags = Annotated[NDArray[np.bool_], types.boolean[::1]]

_SCALARS = {int: types.int64, float: types.float64, bool: types.boolean}

# Without numba's runtime nothing can allocate, and taking a view counts no references: that
# counting would be most of the cost of a step on a small network.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """An entry point: compiled now, for the annotated types and never for any others."""
    parameters = inspect.signature(function).parameters.values()
    signature = tuple(_numba_type(parameter.annotation) for parameter in parameters)
    folder = _CACHE_FOLDER / f"{function.__module__}.{function.__name__}"
    try:
        with _caching_in(folder):
            return cast(Function, numba.njit([signature], cache=True, **_OPTIONS)(function))
    except Exception:
        # The cache is damaged, or its disk is full. A fault in the function is raised again.
        shutil.rmtree(folder, ignore_errors=True)
    return cast(Function, numba.njit([signature], **_OPTIONS)(function))


@contextmanager
def _caching_in(folder: Path) -> Iterator[None]:
    """Numba reads only a cache that it may also write, so any other is used through a copy."""
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as undo:
        if not os.access(folder, os.R_OK | os.W_OK | os.X_OK):
            original, folder = folder, Path(undo.enter_context(TemporaryDirectory()))
            with suppress(OSError):
                shutil.copytree(original, folder, dirs_exist_ok=True)
        undo.callback(setattr, numba.config, "CACHE_DIR", numba.config.CACHE_DIR)
        numba.config.CACHE_DIR = str(folder)
        yield


def compiled(function: Function) -> Function:
    """A function for kernels to call. It is compiled and cached as a part of them."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """Like `compiled`, for a function whose arguments may cost more to pass than its work."""
    options = {"no_cpython_wrapper": True, "forceinline": True, **_OPTIONS}
    return cast(Function, numba.njit(**options)(function))


def view(function: Function) -> Function:
    """For a function that returns part of an array. Without the runtime, only pasted code may."""
    return cast(Function, numba.njit(inline="always", **_OPTIONS)(function))


def _numba_type(annotation: Any) -> Any:
    if get_origin(annotation) is Annotated:
        return get_args(annotation)[1]
    if annotation in _SCALARS:
        return _SCALARS[annotation]
    fields = [_numba_type(field) for field in annotation.__annotations__.values()]
    return types.BaseTuple.from_types(fields, annotation)


def _cache_folder() -> Path:
    """Numba notices a change only in a kernel's own file, so the name hashes all of them."""
    sources = sorted(Path(__file__).parent.glob("*.py"))
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
    home = Path("/")
    with suppress(RuntimeError):  # A container may run as a user id that has no home.
        home = Path.home()
    root = numba.config.CACHE_DIR or os.environ.get("XDG_CACHE_HOME") or home / ".cache"
    return Path(root) / "classifyd" / f"kernels-{digest[:16]}"


_CACHE_FOLDER = _cache_folder()
