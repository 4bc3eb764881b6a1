# It has seen only the simulator. docs/compact.md gives its origin, scores and limits.
source: {path: compact.onnx}
output: canonical
output_name: depth
canonical_focal_px: 200
labels: {output_name: logits, classes: simulator}
size: {rule: aspect, width: 320, height: 200, multiple: 2}
normalisation: {mean: [0.5, 0.5, 0.5], std: [0.5, 0.5, 0.5]}
licence: Apache-2.0
run_with_real_weights: true
