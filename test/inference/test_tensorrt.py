"""What can be done with TensorRT without a GPU: TensorRT-RTX builds real engines."""

import numpy as np
import pytest
from inference import toys

from depth_perception.errors import PerceptionError
from depth_perception.inference.backends.choice import has_nvidia_gpu
from depth_perception.inference.verify import RejectedError

pytest.importorskip("tensorrt" if has_nvidia_gpu() else "tensorrt_rtx")
tensorrt = pytest.importorskip("depth_perception.inference.backends.tensorrt")

pytestmark = pytest.mark.skipif(
    tensorrt.trt.__name__ == "tensorrt" and not has_nvidia_gpu(), reason="needs a GPU to build"
)


@pytest.mark.parametrize(
    "name", ["depth-anything-v2-small", "zoedepth", "dpt-large", "midas-hybrid", "glpn-kitti"]
)
def test_every_architecture_builds_in_fp16(stand_in, tmp_path, name):
    tensorrt.build(toys.graph_of(stand_in(name)[2], (375, 1242)), "fp16", tmp_path / "engine")
    assert (tmp_path / "engine").stat().st_size > 50_000


@pytest.mark.parametrize(("precision", "opset"), [("fp16", 11), ("fp32", 20)])
def test_a_letterbox_with_a_sky_output_builds(tmp_path, precision, opset):
    card = toys.write_card(
        tmp_path,
        toys.network(opset=opset),
        size={"rule": "letterbox", "width": 64, "height": 48},
        sky={"output_name": "blueness", "above": 200},
    )
    tensorrt.build(toys.graph_of(card, (1200, 1920)), precision, tmp_path / "engine")
    assert b"framing/sky" in (tmp_path / "engine").read_bytes()


@pytest.mark.parametrize("precision", ["fp16", "fp32"])
def test_a_segmenter_builds(tmp_path, precision):
    card = toys.write_segmenter(tmp_path, size={"rule": "letterbox", "width": 64, "height": 64})
    tensorrt.build(toys.graph_of(card, (200, 320)), precision, tmp_path / "engine")
    assert b"framing/labels" in (tmp_path / "engine").read_bytes()


def test_an_operator_that_it_lacks_is_named(tmp_path):
    model = toys.network("odd = Bernoulli(pixels) depth = Conv(odd, red, one)")
    graph = toys.graph_of(toys.write_card(tmp_path, model), (48, 64))
    with pytest.raises(RejectedError, match=r"cannot parse it: .*Bernoulli"):
        tensorrt.build(graph, "fp32", tmp_path / "engine")


@pytest.mark.skipif(has_nvidia_gpu(), reason="needs CUDA to fail")
def test_a_gpu_that_fails_is_an_error_and_no_move_to_the_cpu(tmp_path, monkeypatch):
    monkeypatch.setattr("depth_perception.inference.backends.choice.has_nvidia_gpu", lambda: True)
    network = toys.load(toys.write_card(tmp_path), backend="auto")
    with pytest.raises(PerceptionError, match=r"tensorrt cannot run toy: .*cudaError.*=openvino"):
        network(np.zeros((48, 64, 3), np.uint8), 50.0)
    assert network.backend == ""
