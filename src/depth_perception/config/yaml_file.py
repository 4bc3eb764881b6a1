"""YAML files that people wrote."""

from pathlib import Path
from typing import Any

import yaml

from depth_perception.errors import PerceptionError


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        """YAML would keep only the last of two entries, and a whole section with it."""
        lines: dict[str, int] = {}
        for key, _ in node.value:
            name, line = str(key.value), key.start_mark.line + 1
            if name in lines:
                raise yaml.YAMLError(f"'{name}' stands twice, in lines {lines[name]} and {line}")
            lines[name] = line
        return super().construct_mapping(node, deep)


_Loader.add_constructor("tag:yaml.org,2002:opencv-matrix", _Loader.construct_mapping)


def read_yaml(path: Path) -> dict[str, Any]:
    """The mapping in a file. It may come from OpenCV, or end in the `---` of `ros2 topic echo`."""
    try:
        data = path.expanduser().read_bytes().replace(b"%YAML:1.0", b"", 1)
        data = data.replace("\N{NO-BREAK SPACE}".encode(), b" ")  # As pasted from a web page
        documents = [each for each in yaml.load_all(data, _Loader) if each is not None]
    except OSError as error:
        raise PerceptionError(f"cannot read {path}: {error.strerror}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise PerceptionError(f"{path} is not YAML: {' '.join(str(error).split())}") from None
    content = documents[0] if documents else {}
    if len(documents) > 1 or not isinstance(content, dict):
        raise PerceptionError(f"{path} must hold 'name: value' pairs, in one document")
    return content
