"""Files from the Hugging Face Hub. All contact with it is made in a child process."""

from pathlib import Path

from depth_perception.errors import PerceptionError
from depth_perception.inference.card import Source
from depth_perception.inference.child import in_child, one_line

# Over the whole attempt, since the client's own timeouts cover neither DNS nor its retries.
QUICK_S = 8.0
_PATIENT_S = 30.0
_LONGEST_WAIT_S = 86_400  # The client overflows on a timeout of over 24 days.
_BOT = "SFconvertbot"


def downloaded(source: Source) -> Path | None:
    """The ONNX file or model folder, if it is on this machine."""
    if source.hub is None:
        return source.path
    from huggingface_hub import try_to_load_from_cache

    found = [try_to_load_from_cache(source.hub, f, revision=source.revision) for f in source.files]
    paths = [Path(path) for path in found if isinstance(path, str)]
    return _location(source, paths) if len(paths) == len(found) else None


def reachable(source: Source, limit_s: float, name: str = "MODEL") -> Source:
    """Where to download from; or within seconds, an error that says how to get the weights."""
    try:
        return in_child(f"looking for {source.hub}", _probe, source, limit_s=limit_s)
    except PerceptionError as error:
        raise PerceptionError(
            f"{source.hub} is not cached and cannot be downloaded ({error}); on a machine with "
            f"internet run `depth-perception build {name} --export DIR`, copy DIR here and give "
            "its card as the model"
        ) from None


def fetch(source: Source, name: str = "MODEL") -> Path:
    if path := downloaded(source):
        return path
    return in_child(f"downloading {source.hub}", _download, reachable(source, _PATIENT_S, name))


def _location(source: Source, files: list[Path]) -> Path:
    return files[0] if source.is_onnx else files[0].parent


def _probe(source: Source) -> Source:
    from huggingface_hub import get_hf_file_metadata, hf_hub_url
    from huggingface_hub.errors import EntryNotFoundError, HfHubHTTPError

    weights = source.files[-1]
    try:
        url = hf_hub_url(str(source.hub), weights, revision=source.revision)
        get_hf_file_metadata(url, timeout=_PATIENT_S)
    except EntryNotFoundError:
        if source.is_onnx or source.revision != "main" or not (converted := _conversion(source)):
            raise PerceptionError(f"it has no {weights}") from None
        return source.model_copy(update={"revision": converted})
    except HfHubHTTPError as error:
        raise PerceptionError(f"HTTP {error.response.status_code} for {weights}") from None
    except Exception as error:  # Its HTTP library, and so its errors, differ between versions.
        raise PerceptionError(one_line(error)) from None
    return source


def _conversion(source: Source) -> str | None:
    """Older repositories hold only a pickle, and the Hub's own bot offers it as safetensors."""
    from huggingface_hub import get_repo_discussions

    offers = get_repo_discussions(str(source.hub), author=_BOT, discussion_status="open")
    return next((offer.git_reference for offer in offers if offer.author == _BOT), None)


def _download(source: Source) -> Path:
    from huggingface_hub import constants, hf_hub_download

    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _LONGEST_WAIT_S)
    files = [hf_hub_download(str(source.hub), f, revision=source.revision) for f in source.files]
    return _location(source, [Path(file) for file in files])
