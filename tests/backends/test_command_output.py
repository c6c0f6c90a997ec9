"""Reading what a command printed."""

import json

import pytest

from tuitune.backends import CandidateError, Finished, Skip, WrongError
from tuitune.backends.command.output import Output


def read(stdout, stderr="", patterns=None, wrong_pattern=""):
    output = Output(Finished(0, stdout, stderr))
    output.raise_if_wrong(wrong_pattern)
    return output.report(patterns or {}, needs_time=True)


def google(*entries):
    runs = [{"name": "BM_a", "run_name": "BM_a", "run_type": "iteration", "time_unit": "ms"} | each for each in entries]
    return "Running ./bench\n" + json.dumps({"context": {"caches": [{"size": 1}]}, "benchmarks": runs}, indent=2)


@pytest.mark.parametrize(
    ("stdout", "stderr"),
    [
        ('{"correct": false}\n{"time_s": 1, "correct": true}', ""),
        ('{"time_s": 1}', '[check] {"correct":false}'),
        ("{'time_s': 1, 'correct': False}", ""),
        ('{"time_s": 1, "checks": [{"correct": 0}]}', ""),
        ('{"correct": "no"}\n{"time_s": 1}', ""),
        ('{\n "correct":\n false\n}', ""),
        (google({"real_time": 1, "correct": 0.0}), ""),
    ],
)
def test_any_word_of_a_wrong_answer_counts(stdout, stderr):
    with pytest.raises(WrongError):
        read(stdout, stderr)


@pytest.mark.parametrize(
    "stdout",
    [
        '{"time_s": 9}\n{"time_ms": 2000}\n{"correct": true}',
        '{"correct": true}\n{\n  "time_s": 2\n}\ndone',
        """./verify || echo '{"correct": false}'\n{"time_s": 2, "correct": true}""",
        '{"time_s": }\n{"time_s": 2, "correct": 1, "ratio": -nan}',
    ],
)
def test_the_last_time_counts_wherever_the_check_is(stdout):
    report = read(stdout)
    assert (report.samples_s, report.checked) == ([2], True)


@pytest.mark.parametrize(
    "line", ['{"time_s": }', "{'time_s': 1}", '{"time_s": 1, "correct": True}', '{"time_ms": 1,5}']
)
def test_a_result_that_is_not_json_is_not_passed_over(line):
    with pytest.raises(CandidateError, match="not JSON"):
        read('{"time_s": 9}\n' + line)


def test_other_braces_are_left_to_the_patterns_and_the_wall_clock():
    assert read("{'time_ms': 2}", patterns={"time_ms": r": (\d+)"}).samples_s == [0.002]
    assert read('{1, 2}\n{\n  "tile": 8\n}').samples_s is None


def test_a_wrong_pattern_names_its_line():
    with pytest.raises(WrongError, match=r"row 3: MISMATCH by 2$"):
        read('{"time_s": 1}', "checking\nrow 3: MISMATCH by 2\ndone", wrong_pattern="MISMATCH")


def test_google_benchmarks_repetitions_are_samples_and_its_aggregates_stand_in_for_them():
    mean, deviation = (
        {"run_type": "aggregate", "aggregate_name": name, "real_time": figure}
        for name, figure in (("mean", 3), ("stddev", 1))
    )
    report = read(google({"real_time": 2, "bytes": 8, "iterations": 5}, {"real_time": 4, "bytes": 8}, mean, deviation))
    assert (report.samples_s, report.metrics) == ([0.002, 0.004], {"bytes": 8})
    assert read(google(mean, deviation)).samples_s == [0.003]


@pytest.mark.parametrize(
    ("entries", "error", "words"),
    [
        ([{"real_time": 0, "error_occurred": True, "error_message": "no memory"}], CandidateError, "no memory"),
        ([{"skipped": True, "skip_message": "too large"}], Skip, "too large"),
        ([{"real_time": 1}, {"real_time": 2, "run_name": "BM_b"}], CandidateError, "--benchmark_filter"),
        ([], CandidateError, "0 benchmarks"),
        ([{"real_time": "fast"}], CandidateError, "no time"),
    ],
)
def test_a_google_benchmark_without_one_time_has_none(entries, error, words):
    with pytest.raises(error, match=words):
        read(google(*entries))
