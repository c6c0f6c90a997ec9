"""The inputs of a `command` measurement."""

import os

import pytest
from msgspec.structs import replace

from tests.backends.builds import settle, shell_study
from tests.engine.real_slots import slots_of
from tests.kernels import command_study, reports
from tuitune.backends.command.named_files import NamedFiles
from tuitune.model.inputs import ABSENT, CHANGED
from tuitune.study.shell import CommandTemplate

TIMED = reports("time_s", 1)


@pytest.mark.parametrize(
    ("command", "names"),
    [
        ("sh {study_dir}/a.sh {artifact} beside", "a.sh"),
        ("run --table={study_dir}/a.sh -I{study_dir}/b.txt", "a.sh b.txt"),
        ('echo $(cat {study_dir}/a.sh | wc -l) "$(cat {study_dir}/b.txt)"', "a.sh b.txt"),
        ("cd {study_dir} && sh a.sh < b.txt fast", "a.sh b.txt"),
        ('D={study_dir}; sh "$D/a.sh" "${D}"/b.txt', "a.sh b.txt"),
        ('sh "$HERE/a.sh" "${UNSET:-x}"', "a.sh"),
        ("LD_PRELOAD={study_dir}/a.sh:{study_dir}/b.txt run", "a.sh b.txt"),
        ("sh -c 'cd \"$HERE\"; sh a.sh > b.txt'", "a.sh"),
        ("cat {study_dir}/*.sh  # isn't {study_dir}/b.txt", "a.sh"),
        ("sh ../../../study/a.sh", "a.sh"),
        ("timeout 5 mine", "bin/mine"),
        ("sh {study_dir}/missing.sh /no/such/file", "missing.sh"),
        ("cat {study_dir}/a.sh {study_dir}/b.txt >> {study_dir}/a.sh 2>{study_dir}/errors", "b.txt"),
        ("ls {study_dir} {study_dir}/bin {study_dir}/out-$$", ""),
    ],
)
def test_the_files_that_a_command_names(project, monkeypatch, command, names):
    for name in ("a.sh", "b.txt", "bin/mine"):
        project.write(name, "").chmod(0o755)
    (directory := project.out / "candidates/0-1").mkdir(parents=True)
    monkeypatch.setenv("HERE", str(project.folder))
    monkeypatch.setenv("PATH", f"{os.defpath}:{project.folder}/bin")
    monkeypatch.setattr("tempfile.tempdir", str(project.root / "scratch"))
    values = {"study_dir": project.folder, "artifact": directory / "artifact"}
    found = NamedFiles(CommandTemplate(command, values, "").expand(values), directory, project.folder).inputs()
    inside = [path.removeprefix(f"{project.folder}/") for path in found if not path.startswith(("/bin/", "/usr/bin/"))]
    assert inside == names.split()


def test_a_measurement_reads_all_inputs_and_what_it_names_but_not_what_it_makes(project):
    project.write("source", "")
    project.write("bench.sh", 'touch "$1"')
    measure = "sh {study_dir}/bench.sh {study_dir}/made {study_dir}/optional; cat {study_dir}/log >> {study_dir}/log"
    shell_study(project, "cp {study_dir}/source {artifact}", f"{measure}; {TIMED}", inputs=["source"])
    settle()
    with slots_of(project) as slots:
        read = slots.measure(0).read
        inside = {name: digest for name, digest in read.items() if name[0] != "/"}
        assert inside == slots.digests("source", "bench.sh") | {"optional": ABSENT}
    assert any(name.endswith("/sh") and digest for name, digest in read.items())


def test_a_measurement_that_times_out_has_named_its_files(project):
    project.write("bench.sh", "sleep 1000")
    shell_study(project, "", "sh {study_dir}/bench.sh", inputs=[])
    settle()
    with slots_of(project) as slots:
        measured = slots.measure(0, timeout_s=0.5)
        assert (measured.status, measured.read["bench.sh"]) == ("timeout", slots.digests("bench.sh")["bench.sh"])


def test_a_candidate_that_writes_a_named_file_and_hangs_is_a_timeout(project):
    project.write("log", "")
    hang = "date | tee -a {study_dir}/log; sleep 1000"
    command_study(project, hang, "X = [1]", extra="[benchmark]\ntimeout_s = 1\n")
    project.run(status=1)
    assert project.statuses() == {"timeout": 1}


def test_only_a_traced_measurement_says_what_it_wrote(project, monkeypatch):
    project.write("log", "")
    shell_study(project, "", f"date | tee -a {{study_dir}}/log; {TIMED}", inputs=[])
    with slots_of(project) as slots:
        plain, usual_job = slots.measure(0), slots._job
        monkeypatch.setattr(slots, "_job", lambda *arguments: replace(usual_job(*arguments), traced=True))
        traced = slots.measure(0)
    assert [(each.read["log"], each.wrote) for each in (plain, traced)] == [(CHANGED, []), (CHANGED, ["log"])]
