"""Slots on other hosts, reached through a Dask scheduler.

In the runner, `pool` keeps one `link` for each host and gives the dispatcher a `remote_slot` for each of the host's
slots. On a host, `worker` keeps one `hosted_run` for each run, which has the same slots as a local run.
"""
