"""Which environment variables can matter to a result."""

import fnmatch
import os
import re

# A worker or its shell sets these anew. threadpoolctl and scikit-learn set the last two as they are imported, so
# those vary with how the runner was started.
REPLACED = frozenset({"TMPDIR", "PWD", "OLDPWD", "SHLVL", "_", "KMP_DUPLICATE_LIB_OK", "KMP_INIT_AT_FORK"})
# These differ between logins, terminals and batch jobs, and do not affect a build.
_SESSION_PATTERNS = """
    SSH_* TMUX* STY WINDOW ZELLIJ* TERM TERM_* TERMCAP TERMINAL_* COLORTERM COLORFGBG COLUMNS LINES LS_COLORS NO_COLOR
    DISPLAY WAYLAND_DISPLAY WINDOWID XAUTHORITY DBUS_* DESKTOP_* SESSION_MANAGER GNOME_* KONSOLE_* VTE_* KITTY_*
    ALACRITTY_* WEZTERM_* ITERM_* LC_TERMINAL* WT_* WSL_INTEROP VSCODE_* GIT_ASKPASS BROWSER GPG_TTY GPG_AGENT_INFO
    KRB5CCNAME MOTD_SHOWN MAIL HOSTNAME PS1 PROMPT_COMMAND HIST* STARSHIP_* ATUIN_* DIRENV_* JPY_* XDG_*
    INVOCATION_ID JOURNAL_STREAM SYSTEMD_EXEC_PID MEMORY_PRESSURE_* SUDO_* SLURM* SRUN_* PMI* PBS_* LSB_* DASK_*
    GITHUB_* RUNNER_* ACTIONS_* CI_* BUILDKITE* PYTEST_* TUITUNE_* *_VISIBLE_DEVICES GPU_DEVICE_ORDINAL
    EDITOR VISUAL PAGER
"""
OF_A_SESSION = re.compile("|".join(map(fnmatch.translate, _SESSION_PATTERNS.split())))
# These change how libraries are loaded, and how threads and memory are used.
_TUNING_PREFIXES = ("LD_", "OMP_", "GOMP_", "KMP_", "MKL_", "OPENBLAS_", "BLIS_", "NUMBA_", "MALLOC_", "GLIBC_TUNABLES")


def heeded_by_a_measurement(options_text: str) -> dict[str, bytes]:
    """The inherited variables that the benchmark's command names, or that libraries are known to use."""
    named = {name for name in re.findall(r"\w+", options_text) if name.isupper() or f"${name}" in options_text}
    return {
        name: os.fsencode(value)
        for name, value in os.environ.items()
        if (name in named or name.startswith(_TUNING_PREFIXES)) and name.isprintable()
        if name not in (*REPLACED, "PATH", "HOME") and not OF_A_SESSION.match(name)
    }
