import asyncio

from tests.engine.simulated.virtual_time import in_virtual_time
from tuitune.engine.tasks import cancel_all, is_set_within


@in_virtual_time
async def test_a_task_is_cancelled_at_the_moment_when_its_timed_wait_ends():
    async def poll():
        for _ in range(3):
            await is_set_within(asyncio.Event(), 1.0)

    task = asyncio.create_task(poll())
    await asyncio.sleep(1.0)
    await cancel_all([task])
    assert task.cancelled()
