"""The CUTLASS profiler's report, from `--output` or at the end of what it prints."""

import re
from dataclasses import replace
from pathlib import Path

from tuitune.formats.headers import Header, find_header
from tuitune.formats.reader import Probe
from tuitune.formats.tables.convert import Converter
from tuitune.formats.tables.csv_reader import CsvReader
from tuitune.formats.tables.endings import Ending
from tuitune.formats.tables.roles import Roles, Sample
from tuitune.formats.values import MS_PER_S, failure, stage_of
from tuitune.model.candidate import Status

DISPOSITIONS = {
    **dict.fromkeys(("passed", "not_verified"), Status.OK),
    **dict.fromkeys(("not_run", "not_supported", "invalid_problem"), Status.SKIPPED),
    "incorrect": Status.WRONG,
}
_PRINTED = "CSV Results:"
_METRICS = ("bytes", "flops", "flops/byte", "gb/s", "gflops")
# The arguments that are tuning parameters. Any other argument, and any tag of the user's, is part of the workload.
_CHOICES = re.compile(
    r"provider|operation|op_class|accum|stages|(cta|cluster|warps|inst|split_k|raster|swizzle|stagger)_\w+|(min|max)_cc"
    r"|iterator_algorithm|eq_gemm_provider|use_pdl|enable_\w+"
)


class _DispositionConverter(Converter):
    def ending(self, instead_of_time: str | None, *cells: str) -> Ending:
        disposition, launch = ("_".join(cell.casefold().split()) for cell in cells[:2])
        status = DISPOSITIONS.get(disposition, Status.RUN_ERROR)
        if status is Status.OK and (launch != "success" or instead_of_time is not None):
            status = Status.RUN_ERROR
        reason = launch if launch != "success" else "no time" if disposition in ("passed", "not_verified") else ""
        message = ": ".join(filter(None, [disposition, reason]))
        return status, None if status is Status.OK else failure(stage_of(status), message)


class CutlassReader(CsvReader):
    source = "cutlass"
    converter_type = _DispositionConverter

    @classmethod
    def claim(cls, probe: Probe) -> Path | None:
        header = _header_in(probe.head) if _PRINTED in probe.head else probe.header
        is_report = header and {"operationkind", "disposition", "status", "runtime"} <= {*header.folded}
        return probe.path if is_report and header and not header.is_own_export else None

    def header_of(self, head: str) -> Header | None:
        return _header_in(head)

    def roles_of(self, header: Header, sample: Sample) -> Roles:
        roles = Roles(header.folded.index("runtime"), MS_PER_S)
        roles.statuses = [header.folded.index("disposition"), header.folded.index("status")]
        for place, (name, folded) in enumerate(zip(header.names, header.folded, strict=True)):
            if folded in _METRICS:
                roles.metrics[name] = (place, 1.0)
            # `Problem` is only a counter, which restarts when another report is appended.
            elif folded not in ("", "problem", "operationkind", "disposition", "status", "runtime"):
                (roles.params if _CHOICES.fullmatch(folded) else roles.workload)[name] = place
        return roles


def _header_in(head: str) -> Header | None:
    start = max(head.find(_PRINTED), 0)
    header = find_header(head[start:])
    return header and replace(header, end=start + header.end)
