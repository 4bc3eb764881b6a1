# With ROS sourced, as on a Jetson, the package is built by colcon against it. Without, ROS comes as
# wheels. Either way `. .venv/bin/activate` is all that a shell needs afterwards.
COMMA := ,
ACTIVATE := . .venv/bin/activate
BUILT := pyproject.toml setup.py CMakeLists.txt $(wildcard msg/* config/* launch/*.py)

.PHONY: demo install test lint bench reference constraints

demo: .venv/.base
	$(ACTIVATE) && depth-perception demo $(if $(BAG),--bag "$$BAG") $(if $(MODEL),--model "$$MODEL")

install: .venv/.full

test: .venv/.full .venv/.group-test
	$(ACTIVATE) && python -m pytest --numprocesses 2 --dist loadfile

lint: .venv/.full .venv/.group-lint
	$(ACTIVATE) && ruff check && ruff format --check && mypy && lint-imports

# DEPTH_PERCEPTION_TEST_DATA names the real data; docs/benchmarks.md describes it.
BENCHMARKS := inference depth scale terrain_maps terrain_hazards terrain_speed evaluation nodes \
  commands compact segmenter semantic_inputs doctor faults
bench: $(addprefix bench-,$(BENCHMARKS))

bench-faults: .venv/.full .venv/.group-test
	$(ACTIVATE) && python -m pytest --quiet --capture no test/ros/test_faults.py

bench-%: .venv/.full .venv/.group-bench
	$(ACTIVATE) && python benchmarks/$*.py $(WITH_$*)$(if $(ALSO_$*), && python benchmarks/$*.py $(ALSO_$*))
WITH_terrain_maps := --camera-only
WITH_compact := worlds speed kitti
ALSO_scale := --self-check
ALSO_terrain_hazards := road branch

reference: .venv/.base
	$(ACTIVATE) && python docs/reference.py > docs/reference.md

constraints: .venv/.group-lint
	$(ACTIVATE) && uv pip compile --quiet --upgrade --universal --python-version 3.10 --no-header --no-annotate \
	  pyproject.toml --extra ros --extra models --extra cluster --group test --group lint --group engines -o constraints.txt

ifdef ROS_DISTRO
# The system's rclpy, TensorRT and cv_bridge are compiled against the system's Python and NumPy.
PYTHON ?= env PYENV_VERSION=system python3
NUMPY = $(shell $(PYTHON) -c 'import numpy; print(numpy.__version__.split(".")[0])')
INSTALL = uv pip install "numpy==$(NUMPY).*"
BUILT += $(shell find src -type f -not -path '*/__pycache__/*')
define install_package
	$(ACTIVATE) && $(INSTALL) -r pyproject.toml $(addprefix --extra ,$(1))
	$(ACTIVATE) && python -m colcon build --cmake-args -DPython3_EXECUTABLE="$(CURDIR)/.venv/bin/python"
endef

.venv/.made:
	$(PYTHON) -m venv --system-site-packages .venv
	.venv/bin/python -m pip install --quiet uv
	echo '. "$$VIRTUAL_ENV/../cmake/activate_workspace.sh"' >> .venv/bin/activate
	touch $@
else
# kiss-icp has no wheel for a newer Python than .python-version names.
VERSIONS := $(file < .python-version) 3.12 3.11 3.10
PYTHON ?= $(or $(firstword $(foreach v,$(VERSIONS),$(shell command -v python$(v)))),\
  $(error Install one of Python $(VERSIONS), or name it with PYTHON=; see docs/installing.md))
INSTALL = python -m pip install --constraint constraints.txt
define install_package
	$(ACTIVATE) && $(INSTALL) --editable ".[$(subst $() ,$(COMMA),$(strip ros $(1)))]"
endef

.venv/.made:
	$(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --quiet "pip>=25.1"
	echo 'export AMENT_PREFIX_PATH="$$VIRTUAL_ENV"' >> .venv/bin/activate
	touch $@
endif

.venv/.base: $(BUILT) | .venv/.made
	$(call install_package,)
	touch $@

.venv/.full: $(BUILT) | .venv/.made
	$(call install_package,models cluster)
	touch $@ .venv/.base

.venv/.group-%: pyproject.toml | .venv/.made
	$(ACTIVATE) && $(INSTALL) --group $*
	touch $@
