import time
from threading import Event

from depth_perception.config import Config
from depth_perception.depth.depth_map import DepthMap
from depth_perception.mapping.evidence import Evidence
from depth_perception.pipeline import Pipeline
from depth_perception.recordings.reader import Bag
from depth_perception.ros.depth_stage import DepthStage
from depth_perception.ros.worker import Worker


def test_sweeps_pass_a_stalled_depth_step_which_then_takes_only_the_newest_frame(mine_bag):
    config = Config().updated({"model.name": "none"})
    pipeline, results, workers = Pipeline(config), [], []
    stalled, resume = Event(), Event()

    def publish(result):
        results.append(result)
        if isinstance(result, DepthMap):
            stalled.set()
            resume.wait()

    def make_worker(work):
        workers.append(Worker(work, results.append, inline=False))
        return workers[-1]

    def wait_for(worker):
        while worker.busy and not (worker is workers[1] and stalled.is_set() != resume.is_set()):
            time.sleep(0.001)

    stage = DepthStage(pipeline, publish, make_worker)
    with Bag(mine_bag, config) as bag:
        for sample in [s for record in bag.records(pipeline.problems) for s in record.samples]:
            stage.put(sample)
            for worker in workers:
                wait_for(worker)
    assert sum(isinstance(r, Evidence) and not r.from_camera for r in results) == 12

    resume.set()
    wait_for(workers[1])
    first, second = [result for result in results if isinstance(result, DepthMap)]
    assert second.stamp_ns - first.stamp_ns == 11 * 100_000_000
    assert second.status.dropped_frames == 10
