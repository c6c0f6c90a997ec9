"""Comparing rows that were measured on different devices, through candidates that ran on more than one."""

import statistics

import numpy as np

from tuitune.model.columns import MISSING, Floats, Rows
from tuitune.model.table import Table


def device_scales(table: Table, workload: int) -> dict[str, float]:
    """Returns the objective on each device relative to one of them, for all devices that the probes connect."""
    probed = [
        {device: statistics.median(values) for device, values in by_device.items()}
        for by_device in table.facts.probes.get(workload, {}).values()
    ]
    # Start with the candidate that ran on the most devices.
    probed.sort(key=len, reverse=True)
    scales = dict.fromkeys(list(probed[0])[:1], 1.0) if probed else {}
    for levels in probed * len(probed):
        if (known := next((device for device in levels if device in scales), None)) is None:
            continue
        for device, level in levels.items():
            if level == levels[known]:
                scales.setdefault(device, scales[known])
            elif level * levels[known] > 0:
                scales.setdefault(device, scales[known] * level / levels[known])
    return scales


def levelled_loss(table: Table) -> Floats:
    """As `Table.loss`, as if all of a workload's rows had been measured on one device."""
    loss = table.loss()
    if len(devices := table.devices.values) > 1 and table.facts.probes:
        # The extra last column is for the rows that have no device.
        scales = np.ones((len(table.workloads), len(devices) + 1))
        for workload in table.facts.probes:
            known = device_scales(table, workload)
            scales[workload, :-1] = [known.get(device, 1.0) for device in devices]
        loss /= scales[table.column("workload"), table.devices.codes[: table.size]]
    return loss


def levelled_loss_in(table: Table, workload: int) -> tuple[Rows, Floats]:
    """Returns one workload's ranked rows, and an array that has `levelled_loss` at those rows and 0 elsewhere."""
    rows, loss = table.ranked_among(table.rows_of(workload)), np.zeros(table.size)
    scales = device_scales(table, workload) if len(table.devices.values) > 1 else {}
    by_code = np.array([*(scales.get(device, 1.0) for device in table.devices.values), 1.0])
    loss[rows] = table.ranked_by.loss(table.objective()[rows]) / by_code[table.devices.codes[rows]]
    return rows, loss


def uncompared(table: Table, workload: int, ranked: Rows) -> Rows:
    """Returns those of a workload's `ranked` rows whose device no probe connects with the other rows' devices."""
    if not table.facts.about.probes_devices or len(table.devices.values) < 2:
        return ranked[:0]
    codes = table.devices.codes[ranked]
    used = [code for code in range(len(table.devices.values)) if (codes == code).any()]
    if len(used) < 2:
        return ranked[:0]
    scales = device_scales(table, workload)
    linked = [code for code in used if table.devices.values[code] in scales]
    rows: Rows = ranked[~np.isin(codes, [*linked, MISSING])]
    return rows
