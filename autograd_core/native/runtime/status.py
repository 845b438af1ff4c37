"""The codes with which a run of compiled code can end."""

# AT_A_POLE: the results are finite, but a slope on the way was not, so one may be wrong.
OK, GUARD_FAILED, NOT_FINITE, AT_A_POLE = range(4)
