"""What no watch can see into: files, clocks, queues and fresh randomness.

A function that can reach one of these is never traced. Each reason completes "it ...".
"""

from __future__ import annotations

import re
from types import BuiltinFunctionType, GetSetDescriptorType, MethodDescriptorType, ModuleType
from typing import Any

from .libraries import is_trusted, package_of

CLOCK, RANDOM, FILES = "reads the clock", "draws random numbers", "may read or write a file"
_SYSTEM = "uses the operating system, through {}"
_SHARED = "uses {}, which another thread or program may read or change"
_PACKAGES = {
    "time": CLOCK,
    **dict.fromkeys(["secrets", "uuid"], RANDOM),
    **dict.fromkeys(["io", "pathlib", "shutil", "glob", "tempfile", "fileinput"], FILES),
    **dict.fromkeys(["gzip", "bz2", "lzma", "zipfile", "tarfile", "linecache", "codecs"], FILES),
    **dict.fromkeys(["sqlite3", "dbm", "shelve", "wave", "pkgutil", "runpy"], FILES),
    **dict.fromkeys(["os", "posix", "nt", "posixpath", "ntpath", "genericpath"], _SYSTEM),
    **dict.fromkeys(["subprocess", "signal", "resource", "platform", "getpass"], _SYSTEM),
    **dict.fromkeys(["socket", "ssl", "select", "urllib", "http", "xmlrpc", "smtplib"], _SYSTEM),
    **dict.fromkeys(["tkinter", "turtle", "curses", "ftplib", "winreg"], _SYSTEM),
    **dict.fromkeys(["multiprocessing", "ctypes", "mmap", "asyncio"], _SHARED),
}
# An object of these that is made inside the call, such as a pool of threads, ends with it.
_OBJECTS = _PACKAGES | dict.fromkeys(["queue", "threading", "thread", "concurrent"], _SHARED)
# Functions and classes of the libraries that are otherwise trusted, by package and name.
_FUNCTIONS = {
    r"datetime\.(now|utcnow|today)|pandas\.(now|today)|sys\.(_getframe|getrefcount)": CLOCK,
    r"_?thread(ing)?\.(get_\w+|current_thread|active_count|enumerate)": _SYSTEM,
    r"random\.SystemRandom|torch\.(rand\w*|bernoulli|normal|multinomial|Generator)": RANDOM,
    r"builtins\.(open|input|__import__)|(?!json|pickle|marshal)\w+\.(load|save)\w*": FILES,
    r"\w+\.(read_\w+|\w+fromtxt|from(file|regex)|(open_)?memmap|fetch_\w+|mm(read|write))": FILES,
    r"\w+\.(open_data\w+|HDFStore|Excel\w+|DataSource|NpzFile|FortranFile|netcdf_file)": FILES,
}
# The object before the dot is not known until the code runs.
METHODS = {
    **dict.fromkeys(["tofile", "to_csv", "to_excel", "to_parquet", "to_pickle", "to_sql"], FILES),
    **dict.fromkeys(["read_text", "read_bytes", "write_text", "write_bytes"], FILES),
    **dict.fromkeys(["exists", "is_file", "iterdir", "stat", "open", "touch", "unlink"], FILES),
    **dict.fromkeys(["spawn", "qmc"], RANDOM),
}
# Each makes a generator, which is fresh randomness unless it is given a seed.
SEEDED = {"default_rng", "RandomState", "Random", "SeedSequence"}
SEEDED |= {"MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64"}
_BUILT_IN = (BuiltinFunctionType, MethodDescriptorType, GetSetDescriptorType)


def reason_against(thing: Any, route: str) -> str | None:
    """Why a function that reaches this module, class, function or object cannot be traced."""
    is_compiled = isinstance(thing, _BUILT_IN) or type(thing).__name__.startswith("cython_func")
    is_code = (
        is_compiled or isinstance(thing, ModuleType | type) or hasattr(type(thing), "__code__")
    )
    owners = (
        thing.__mro__ if isinstance(thing, type) else [thing] if is_code else type(thing).__mro__
    )
    for owner in owners:
        package, name = package_of(owner), str(getattr(owner, "__name__", ""))
        if not is_trusted(package):
            if is_compiled and package != "None":  # a bound method has none
                return f"calls {route or name}, whose code cannot be read"
        elif reason := (_PACKAGES if is_code else _OBJECTS).get(package.lstrip("_")) or _by_name(
            f"{package}.{name}", thing
        ):
            return reason.format(route or name)
    return None


def _by_name(name: str, thing: Any) -> str | None:
    if name == "numpy.memmap" and not isinstance(thing, type):  # an array, which is compared
        return None
    return next((why for names, why in _FUNCTIONS.items() if re.fullmatch(names, name)), None)
