"""Slots on other hosts, reached through a Dask scheduler.

In the runner, `pool` keeps a `link` to each host and offers its `remote_slot`s to the dispatcher. On a host,
`worker` keeps a `hosted_run` for each run, which holds the same slots that a local run has.
"""
