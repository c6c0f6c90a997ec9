"""What results are made from.

A file is named by its path from the study's folder, or else by its absolute path.
"""

import os

# In place of a file's digest: there is no such file, and it would matter if there were.
ABSENT = ""
# In place of a file's digest: it changed during the job, which may have read it in either state.
CHANGED = "changed"


def name_of(path: str, study_dir: str) -> str:
    return os.path.normpath(path).removeprefix(f"{os.path.normpath(study_dir)}/")
