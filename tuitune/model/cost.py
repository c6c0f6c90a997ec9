"""How the cost of one call decides how many are made. Workers use this too, so it keeps to Python 3.9."""

import enum

# Over this, a candidate gets only the samples and the rounds that could change the verdict.
COSTLY_CALL_S = 0.01
# Over this, the leader and the baseline do too.
SLOW_CALL_S = 0.1
# A costly candidate whose every call takes this many times the leader's is plainly behind.
FAR_BEHIND = 2.0


class Shortened(str, enum.Enum):
    """Why a measurement has fewer samples than a cheap kernel's would."""

    COSTLY = "costly"
    BEHIND = "behind"
