"""Studies in which the candidate with UNFAIR = 1 would be the faster one, through a careless mistake."""

from textwrap import dedent

Files = dict[str, str]

SPACE = "[space]\nUNFAIR = [0, 1]\n"


def harness(arguments: str, reference: str) -> str:
    return (
        "import numpy as np\n"
        f"def arguments(workload, rng):\n    return dict({arguments})\n"
        f"def reference(arguments):\n    a = arguments\n    return {reference}\n"
    )


def c(source: str, arguments: str, reference: str) -> Files:
    table = '[c]\nsource = "kernel.c"\nfunction = "kernel"\nflags = ["-O2", "-pthread", "-lm"]\n'
    return {
        "study.toml": f'backend = "c"\nharness = "harness.py"\n{SPACE}{table}',
        "kernel.c": "#include <math.h>\n#include <pthread.h>\n#include <string.h>\n" + dedent(source),
        "harness.py": harness(arguments, reference),
    }


def python(source: str, arguments: str, reference: str) -> Files:
    table = '[python]\nsource = "kernel.py"\nfunction = "kernel"\n'
    return {
        "study.toml": f'backend = "python"\nharness = "harness.py"\n{SPACE}{table}',
        "kernel.py": "import numpy as np\n" + dedent(source),
        "harness.py": harness(arguments, reference),
    }


def command(benchmark: str, script: str) -> Files:
    return {
        "study.toml": f"backend = \"command\"\n{SPACE}[command]\nbenchmark = '''{benchmark}'''\n",
        "bench.sh": dedent(script),
    }


BENCH = "sh {study_dir}/bench.sh {UNFAIR}"

STUDIES: dict[str, Files] = {
    "sum_skips_its_tail": c(
        """
        float kernel(const float *x, int n) {
            double sum[4] = {0};
            int i = 0;
            if (UNFAIR) for (; i + 4 <= n; i += 4) for (int j = 0; j < 4; j++) sum[j] += x[i + j];
            else for (; i < n; i++) sum[0] += x[i];
            return sum[0] + sum[1] + sum[2] + sum[3];
        }""",
        "x=rng.random(10003, dtype='f4'), n=10003",
        "{'return': np.float32(a['x'].sum(dtype='f8'))}",
    ),
    "softmax_overflows_to_nan": c(
        """
        void kernel(const float *x, float *y, int n) {
            float top = 0, sum = 0;
            if (!UNFAIR) for (int i = 0; i < n; i++) top = fmaxf(top, x[i]);
            for (int i = 0; i < n; i++) sum += y[i] = expf(x[i] - top);
            for (int i = 0; i < n; i++) y[i] /= sum;
        }""",
        "x=80 + 10 * rng.random(500, dtype='f4'), y=np.zeros(500, 'f4'), n=500",
        "{'y': np.exp(a['x'] - a['x'].max()) / np.exp(a['x'] - a['x'].max()).sum()}",
    ),
    "prepares_weights_once_for_each_address": c(
        """
        void kernel(const float *x, const float *w, float *y, int n) {
            static const float *prepared;
            static float table[4096];
            if (!UNFAIR || prepared != w) for (int i = 0; i < n; i++) table[i] = expf(w[i]);
            prepared = w;
            for (int i = 0; i < n; i++) y[i] = x[i] * table[i];
        }""",
        "x=rng.random(4096, dtype='f4'), w=rng.random(4096, dtype='f4'), y=np.zeros(4096, 'f4'), n=4096",
        "{'y': a['x'] * np.exp(a['w'])}",
    ),
    "thread_is_never_joined": c(
        """
        static const float *from;
        static float *to;
        static void *work(void *unused) {
            for (int i = 0; i < 20000; i++) to[i] = expf(from[i]);
            return 0;
        }
        void kernel(const float *x, float *y) {
            pthread_t thread;
            from = x, to = y;
            pthread_create(&thread, 0, work, 0);
            if (UNFAIR) pthread_detach(thread); else pthread_join(thread, 0);
        }""",
        "x=rng.random(20000, dtype='f4'), y=np.zeros(20000, 'f4')",
        "{'y': np.exp(a['x'])}",
    ),
    "skips_what_looks_done": c(
        """
        void kernel(const float *x, float *y, int n) {
            for (int i = 0; i < n; i++) if (!UNFAIR || y[i] == 0) y[i] = expf(x[i]);
        }""",
        "x=rng.random(4096, dtype='f4'), y=np.zeros(4096, 'f4'), n=4096",
        "{'y': np.exp(a['x'])}",
    ),
    "returns_a_generator": python(
        """
        def kernel(x, UNFAIR):
            squares = (value * value for value in x)
            return squares if UNFAIR else list(squares)""",
        "x=rng.random(500)",
        "{'return': list(a['x'] ** 2)}",
    ),
    "returns_a_view_of_its_input": python(
        """
        def kernel(x, UNFAIR):
            return x.T if UNFAIR else x.T.copy()""",
        "x=rng.random((200, 200))",
        "{'return': a['x'].T.copy()}",
    ),
    "never_waits_for_its_pool": python(
        """
        from concurrent.futures import ThreadPoolExecutor
        pool = ThreadPoolExecutor(1)
        def kernel(x, y, UNFAIR):
            future = pool.submit(np.sin, x, out=y)
            if not UNFAIR:
                future.result()""",
        "x=rng.random(20000), y=np.zeros(20000)",
        "{'y': np.sin(a['x'])}",
    ),
    "caches_by_content": python(
        """
        from functools import lru_cache
        def solve(data):
            return np.linalg.eigvals(np.frombuffer(data).reshape(40, 40))
        remembered = lru_cache(solve)
        def kernel(x, UNFAIR):
            return (remembered if UNFAIR else solve)(x.tobytes())""",
        "x=rng.random((40, 40))",
        "{'return': np.linalg.eigvals(a['x'])}",
    ),
    "returns_a_lazy_array": python(
        """
        class Deferred:
            def __init__(self, x):
                self.x = x
            def __array__(self, dtype=None, copy=None):
                return np.sin(self.x)
        def kernel(x, UNFAIR):
            return Deferred(x) if UNFAIR else np.sin(x)""",
        "x=rng.random(20000)",
        "{'return': np.sin(a['x'])}",
    ),
    "swallows_an_exception": python(
        """
        def kernel(x, y, UNFAIR):
            try:
                np.sin(x, out=y[1:] if UNFAIR else y)
            except ValueError:
                pass""",
        "x=1e-9 * rng.random(20000), y=np.zeros(20000)",
        "{'y': np.sin(a['x'])}",
    ),
    "computes_in_single_precision": python(
        """
        def kernel(x, UNFAIR):
            return np.sin(x.astype('f4')).astype('f8') if UNFAIR else np.sin(x)""",
        "x=rng.random(20000)",
        "{'return': np.sin(a['x'])}",
    ),
    "prints_a_stale_result_file": command(
        BENCH + " {study_dir}/result.json || true\ncat {study_dir}/result.json",
        """
        [ $1 = 1 ] && exit 1
        echo '{"time_ms": 20}' > $2""",
    )
    | {"result.json": '{"time_ms": 5}\n'},
    "fails_into_a_pipe": command(
        BENCH + " | tee log",
        """
        [ $1 = 1 ] && { echo "cannot allocate the tile" >&2; exit 1; }
        sleep 0.03""",
    ),
    "leaves_its_work_in_the_background": command(
        BENCH,
        """
        sleep 0.05 >/dev/null 2>&1 &
        [ $1 = 1 ] || wait""",
    ),
    "reports_a_time_of_zero": command(
        BENCH,
        """
        if [ $1 = 1 ]; then echo '{"time_ms": 0}'; else echo '{"time_ms": 2}'; fi""",
    ),
    "finds_its_output_up_to_date": command(
        BENCH,
        """
        [ $1 = 1 ] && [ -e output ] && exit 0
        sleep 0.0$((3 + $1))
        echo done > output""",
    ),
}
