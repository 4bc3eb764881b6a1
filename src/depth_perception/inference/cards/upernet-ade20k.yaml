source: {hub: openmmlab/upernet-convnext-tiny}
output: labels
labels: {classes: ade20k}
size: {rule: aspect, width: 640, height: 384, multiple: 32}
licence: MIT
