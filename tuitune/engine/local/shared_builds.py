"""The builds that serve several candidates, under `compile.without`, and that the cache does not hold."""

from collections.abc import Callable
from pathlib import Path

from tuitune.store.cache import Manifest, copy_bundle
from tuitune.trees import remove_tree
from tuitune.workers.jobs import Job


class SharedBuilds:
    """Each build stays in the folder of the candidate that made it, and is used until the study is reloaded."""

    def __init__(self) -> None:
        self._builds: dict[tuple[int, str], tuple[Manifest, Path]] = {}

    def offer(self, job: Job, manifest: Manifest, directory: Path) -> None:
        if job.recipe.without:
            self._builds[job.recipe.revision, manifest.key] = manifest, directory

    def has(self, job: Job, key: str) -> bool:
        return not job.fresh and (job.recipe.revision, key) in self._builds

    def fetch(self, job: Job, key: str, directory: Path, fits: Callable[[Manifest], bool]) -> Manifest | None:
        """Like `CompileCache.fetch`."""
        if not self.has(job, key):
            return None
        manifest, source = self._builds[job.recipe.revision, key]
        if not fits(manifest):
            return None
        try:
            copy_bundle(source, directory, manifest.bundle)
        except (OSError, ValueError):
            # Its own benchmark has changed it, or it is gone.
            remove_tree(directory)
            directory.mkdir()
            return None
        return manifest
