"""From the `model` settings to a network. Nothing heavy is imported until one is prepared."""

from depth_perception.config import AUTO, NONE, Config, ModelConfig
from depth_perception.errors import PerceptionError
from depth_perception.inference import hub
from depth_perception.inference.backends.choice import choose_backend
from depth_perception.inference.calibration import calibration_files
from depth_perception.inference.card import CATALOGUE, Card, find_card
from depth_perception.inference.export import is_exported, require_torch
from depth_perception.inference.network import CardNetwork
from depth_perception.inference.prior import Network


def check_models(config: Config) -> None:
    """Raise if what the user asked for cannot work here. Instant and offline."""
    check_model(config.model)
    load_segmenter(config)


def check_model(config: ModelConfig) -> None:
    """The same, for the depth model alone."""
    if config.name != NONE:
        _require_depth(check_card(config))


def check_card(config: ModelConfig) -> Card:
    """The same, for a network of any kind."""
    card, settled, _ = _settle(config)
    if config.name != AUTO and _needs_weights(card, settled):
        require_torch(card)
    return card


def has_segmenter(config: Config) -> bool:
    """Whether labels come from another network than depth does."""
    return config.semantics.model not in (AUTO, NONE, config.model.name)


def load_segmenter(config: Config) -> CardNetwork | None:
    """The network that runs for labels alone, if any. Its engine is made on first use."""
    if config.semantics.model in (AUTO, NONE):
        return None
    settings = config.model.model_copy(update={"name": config.semantics.model})
    if not (card := check_card(settings)).labels:
        raise PerceptionError(f"semantics.model: {card.name} gives no labels; see `models`")
    return named_network(settings)[0] if has_segmenter(config) else None


def load_network(config: ModelConfig, *, has_lidar: bool) -> tuple[Network | None, str]:
    """The network, if any, and a notice if `auto` fell back or a GPU is left idle."""
    if config.name == NONE:
        return None, ""
    card, settled, notice = _settle(config)
    _require_depth(card)
    try:
        if _needs_weights(card, settled):
            require_torch(card)
            if config.name == AUTO and not hub.downloaded(card.source):
                hub.reachable(card.source, hub.QUICK_S, card.name)
    except PerceptionError as error:
        if config.name != AUTO:
            raise
        if not has_lidar:
            raise PerceptionError(
                f"without a LiDAR, `auto` needs its network, but {error}; or {other_models()}"
            ) from None
        return None, f"running without a monocular network, because {error}"
    return CardNetwork(card, settled), notice


def other_models() -> str:
    """What a camera alone can run on here. The built-in network has seen only the simulator."""
    cards = (card for card in map(find_card, CATALOGUE) if card.gives_depth and card.source.hub)
    at_hand = "".join(f"{card.name} or " for card in cards if is_exported(card))
    return f"set the model to {at_hand}none, which needs odometry and motion"


def named_network(config: ModelConfig) -> tuple[CardNetwork, str]:
    """As `load_network`, but `auto` stands for the default model and is not replaced."""
    card, settled, notice = _settle(config)
    return CardNetwork(card, settled), notice


def _require_depth(card: Card) -> None:
    if not card.gives_depth:
        raise PerceptionError(f"{card.name} gives labels and no depth; give it as semantics.model")


def _settle(config: ModelConfig) -> tuple[Card, ModelConfig, str]:
    card = find_card(config.name)
    calibration_files(config.calibration)
    backend, notice = choose_backend(config.backend, card)
    return card, config.model_copy(update={"backend": backend}), notice


def _needs_weights(card: Card, config: ModelConfig) -> bool:
    """Whether transformers has to load the model, to export it or to run it."""
    return not card.source.is_onnx and (config.backend == "torch" or not is_exported(card))
