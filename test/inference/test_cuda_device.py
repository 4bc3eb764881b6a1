"""Buffers, streams and capture on a real GPU, with a copy for an engine."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from depth_perception.inference.backends import IMAGE, LABELS

cuda = pytest.importorskip("depth_perception.inference.backends.cuda")
runtime = cuda.runtime
pytestmark = pytest.mark.skipif(not cuda.has_device(), reason="needs a GPU")
SHAPE = (1, 1200, 1920, 3)


def copying_lane(capturable=True):
    addresses = {}

    def compute(stream):
        kind = runtime.cudaMemcpyKind.cudaMemcpyDeviceToDevice
        runtime.cudaMemcpyAsync(addresses[LABELS], addresses[IMAGE], np.prod(SHAPE), kind, stream)
        if not capturable and runtime.cudaStreamSynchronize(stream)[0]:
            raise RuntimeError("it waits for the GPU")

    cuda.open_device()
    tensors = dict.fromkeys((IMAGE, LABELS), (SHAPE, np.uint8))
    return cuda.StreamLane(tensors, addresses.__setitem__, compute)


@pytest.mark.parametrize("capturable", [True, False])
def test_lanes_that_are_made_and_used_at_once_keep_their_frames_apart(capturable, caplog):
    def drive(seed):
        lane = copying_lane(capturable)
        for rgb in np.random.default_rng(seed).integers(0, 255, (8, *SHAPE[1:]), np.uint8):
            assert (lane(rgb)[LABELS][0] == rgb).all()

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(drive, range(12)))
    assert caplog.text.count("without a CUDA graph") == (0 if capturable else 12)
