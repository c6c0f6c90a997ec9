"""What a build leaves for the benchmark: when two are alike, and when a copy will do."""

import pytest

from tests.backends.builds import build, builds, outdated, settle, shell, shell_study
from tests.engine.real_slots import slots_of
from tuitune.store.cache import is_intact


@pytest.mark.parametrize(
    "differing",
    [
        "echo $n > schedule",
        "mkdir -p a/b; echo $n > a/b/schedule",
        "touch schedule-$n",
        "touch $(printf 'not-text-\\377')$n",
        "mkdir empty-$n",
        "chmod $((644 + 111 * n)) {artifact}",
        "touch 0 1; ln -s $n chosen",
    ],
)
def test_builds_are_alike_only_in_all_that_they_leave(project, differing):
    shell_study(project, f"n=$(({{CASE}} % 2)); echo same > {{artifact}}; {differing}")
    zero, one, two = builds(project, 0, 1, 2)
    assert zero.bundle == two.bundle != one.bundle
    assert build(project, 1).bundle == one.bundle


def test_a_build_that_leaves_nothing_has_no_bundle(project):
    shell_study(project, "true")
    assert build(project).bundle is None


@pytest.mark.parametrize("inputs", [[], ["declared"]])
def test_each_sound_build_leaves_a_receipt(project, inputs):
    shell_study(project, "echo a > {artifact}; echo b > beside", inputs=inputs)
    settle()
    with slots_of(project) as slots:
        for folder in ("fresh", "again"):
            bundle, directory = slots.build(0, folder).bundle, project.out / "candidates" / folder
            assert is_intact(directory, bundle)
            (directory / "beside").write_text("changed")
            assert (is_intact(directory, bundle), is_intact(directory, bundle, "artifact")) == (False, True)


def test_a_receipt_does_not_stand_for_a_build_whose_input_changed_under_it(project):
    project.write("count", "0")
    shell_study(project, "n=$(cat {study_dir}/count); echo $((n + 1)) | tee {study_dir}/count > {artifact}")
    with slots_of(project) as slots:
        assert [slots.build(0, "same").cached for _ in range(2)] == [False, False]


def test_what_a_link_leads_to_is_an_input(project):
    project.write("script", "one")
    shell_study(project, "ln -s {study_dir}/scr''ipt {artifact}")
    before = build(project)
    project.write("script", "two")
    assert (outdated(project, before), build(project).bundle != before.bundle) == (["script"], True)


@pytest.mark.parametrize("writing", ["echo {CASE} > {study_dir}/out", "echo {CASE} >> {study_dir}/out"])
def test_the_cache_never_leaves_a_file_outside_as_another_build_made_it(project, writing):
    shell_study(project, writing, benchmark="tail -1 {study_dir}/out")
    assert [each.cached for each in builds(project, 0, 0, 1, 0)] == [False, True, False, False]
    assert (project.folder / "out").read_text().split()[-1] == "0"


def test_a_log_that_builds_add_to_does_not_keep_them_from_the_cache(project):
    shell_study(project, "echo {CASE} | tee -a {study_dir}/builds > {artifact}")
    assert [each.cached for each in builds(project, 0, 1, 0)] == [False, False, True]


def test_a_shared_library_of_the_studys_is_part_of_how_a_binary_runs(project):
    project.write("main.c", "int g(void);\nint main(void) { return g(); }")
    shell_study(project, "cc {study_dir}/main.c -L{study_dir} -lmine -o {artifact}")
    made = []
    for value in (1, 2):
        shell(project, f"echo 'int g(void) {{ return {value}; }}' | cc -shared -fPIC -x c - -o libmine.so")
        made.append(build(project))
    assert (made[0].bundle == made[1].bundle, made[0].launch == made[1].launch) == (True, False)


def test_debugging_information_does_not_keep_a_build_from_the_cache(project):
    project.write("main.c", "int main(void) { return 0; }")
    shell_study(project, "cc -g -c {study_dir}/main.c && cc main.o -o {artifact}")
    assert [each.cached for each in builds(project, 0, 0)] == [False, True]


def test_a_build_that_names_its_own_folder_is_not_copied_to_another(project):
    shell_study(project, 'echo {CASE} > real; echo "cat $PWD/real" > {artifact}')
    assert [each.cached for each in builds(project, 0, 0)] == [False, False]
