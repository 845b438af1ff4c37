"""The files around an exported function's body. None of the user's text goes into them."""

from __future__ import annotations

import re
from importlib.resources import files
from pathlib import Path

from ...tape.source.languages import linked_to_c

_NOTE = """/* Written by autograd-core's export. The function reads {} numbers and writes {}.
   It {} for an input that is NaN, fails a check, takes another branch than
   the example did, or leaves a slope in doubt. */"""
# C's keywords, and the names of its library, which compilers know even without their headers.
_RESERVED = re.compile(
    r"""auto|break|case|char|const|continue|default|do|double|else|enum|extern|float|for|goto|if
    |inline|int|long|register|restrict|return|short|signed|sizeof|static|struct|switch|typedef
    |union|unsigned|void|volatile|while|asm|bool|true|false|typeof|main|linux|unix|math
    |(c?(a?(sin|cos|tan)h?|exp|log|pow|sqrt|abs)|atan2|exp(2|10|m1)|log(2|10|1p|b)|ilogb|cbrt|hypot
    |erfc?|[lt]?gamma|ceil|floor|trunc|l*round|l*rint|nearbyint|f(abs|mod|dim|max|min|ma)|modf|drem
    |rem(ainder|quo)|copysign|nan|next(after|toward)|(fr|ld)exp|scalbl?n?|[jy][01n]|sincos|finite
    |conj|c(arg|imag|real|proj)|significand)[fl]?|signbit|fpclassify|infinity|huge_val[fl]?|signgam
    |is(w?(alnum|alpha|blank|cntrl|digit|graph|lower|print|punct|space|upper|xdigit)|finite|inf|nan
    |normal|less\w*|greater\w*|unordered)|tow?(lower|upper)|(l+|imax)abs|abort|exit|free|time|index
    |(m|c|re)alloc|s?rand(om)?|qsort|signal|system|read|write|open|close|remove|v?(f|sn?)?printf
    |v?[fs]?scanf|f?put(s|c|char)|f(write|read|open|close)|mem(cpy|set|cmp|chr|move)|fe(get|set)\w+
    |str(n?(cat|cmp|cpy)|len|r?chr|c?spn|str|pbrk|ftime)|(op|m|fp|math)_\w*|\w+_t|[\d_]\w*""",
    re.VERBOSE | re.IGNORECASE,
)


def c_files(path: Path, n_in: int, n_out: int, tables: list[str], body: str) -> dict[Path, str]:
    name = re.sub(r"\W", "_", path.stem, flags=re.ASCII)
    name = f"f_{name}" if _RESERVED.fullmatch(name) else name
    note, macro = _NOTE.format(n_in, n_out, "returns 0, or else 1"), name.upper()
    prototype = f"int {name}(const double *inputs, double *outputs);"
    functions, body = linked_to_c(body)
    header = f"""{note}
#ifndef {macro}_H
#define {macro}_H

#define {macro}_INPUTS {n_in}
#define {macro}_OUTPUTS {n_out}

#ifdef __cplusplus
extern "C"
#endif
{prototype}

#endif
"""
    head = f"int {name}(const double *x, double *out) {{"
    function = "\n".join([head, *tables, body, "  return 0;", "}\n"])
    parts = [f"{note}\n#include <math.h>", prototype, *functions, function]
    return {path: "\n\n".join(parts), path.with_suffix(".h"): header}


def javascript_files(
    path: Path, n_in: int, n_out: int, tables: list[str], body: str
) -> dict[Path, str]:
    operations = files("autograd_core.tape.source").joinpath("web/operations.js").read_text("utf-8")
    function = f"""export default function (x) {{
  if (x?.length !== {n_in} || !Array.from(x).every((entry) => typeof entry === "number"))
    throw new TypeError("this function takes one flat array of {n_in} numbers");
  const out = new Array({n_out});
{body}
  return out;
}}
"""
    parts = [_NOTE.format(n_in, n_out, "throws"), operations.replace("export ", ""), *tables]
    return {path: "\n\n".join([*parts, function])}
