"""As much of PyTorch as queues work on a GPU. The work is done only when something waits for it."""

import time


class cuda:
    queue = None

    @classmethod
    def is_initialized(cls):
        return cls.queue is not None

    @classmethod
    def launch(cls, work, takes_s):
        cls.queue = [*(cls.queue or ()), (work, takes_s)]

    @classmethod
    def synchronize(cls):
        while cls.queue:
            work, takes_s = cls.queue.pop(0)
            time.sleep(takes_s)
            work()
