"""The sweep: proposing candidates, taking each through both lanes, and recording its result."""
