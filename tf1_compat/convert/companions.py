"""A model with all that goes with it: its switches, its losses, its updates and its constraints."""

from collections.abc import Collection, Mapping

from tf1_compat.convert import switches
from tf1_compat.convert.capture.endpoints import Endpoints
from tf1_compat.convert.capture.graph_def import VARIABLES
from tf1_compat.convert.capture.losses import find_losses
from tf1_compat.convert.capture.source import Source
from tf1_compat.convert.capture.surroundings import Choices, Surroundings
from tf1_compat.convert.capture.updates import find_updates
from tf1_compat.convert.errors import abridged
from tf1_compat.convert.lowering import Capture
from tf1_compat.convert.program import Ref

_DOUBTS_SHOWN = 8


def with_companions(
    source: Source,
    endpoints: Endpoints,
    choices: Choices,
    *,
    training_in_inference: bool,
    also_read: Collection[str] | None = None,
) -> Capture:
    """`also_read` is for a graph that a function built: the variables that its other mode reads."""
    source.infer_shapes(endpoints.flat_outputs, endpoints.cuts)
    settled = switches.settle(source, endpoints, training_in_inference=training_in_inference)
    whole, around = also_read is not None, Surroundings(source, endpoints)
    _freeze(source, around.model)
    losses = find_losses(around, choices, whole=whole)
    needed = source.graph.needed([*endpoints.flat_outputs, *losses.tensors], endpoints.cuts)
    read = {name for name in needed if source.graph.nodes[name].op in VARIABLES}.union(also_read or ())
    updates = find_updates(around, choices, read, whole=whole)

    if losses.tensors or updates.in_training:
        source.infer_shapes([*losses.tensors, *updates.in_training], endpoints.cuts)
    captured = Capture(source, endpoints, losses.tensors, updates.in_training, updates.states)
    captured.constraints = {x: _function_of(around, *ends) for x, ends in updates.constraints.items()}
    doubts = losses.doubts | updates.doubts
    captured.training_objections = switches.left_off_message(settled.left_off) + _doubt_message(doubts)
    captured.inference_objections = switches.unasked_message(settled.unasked)
    if settled.switches_batch_norm and choices.exclude.isdisjoint(source.thawed_statistics):
        captured.stale_statistic = min(source.thawed_statistics & read, default=None)
    if losses.in_objective_only:
        listed = abridged(list(map(repr, losses.in_objective_only)), _DOUBTS_SHOWN)
        captured.notes.append(
            f"The graph's task loss has penalties on weights written into it: {listed}. They are not in "
            "`model.losses`. Add them to your Keras loss, or name them to carry them over (include=, "
            "--include) or to leave them without this note (exclude=, --exclude)."
        )
    return captured


def _freeze(source: Source, model: set[str]) -> None:
    """A Keras model that is frozen whole is so for another's training, as a GAN's discriminator is."""
    if (source.trainable & model) <= source.frozen:
        source.frozen = set()
    source.trainable -= source.frozen


def _function_of(around: Surroundings, argument: Ref, value: Ref) -> Capture:
    around.stop_waiting(around.reach([value]).extra - around.training)
    return Capture(around.source, Endpoints(argument, value, around.endpoints.feeds))


def _doubt_message(doubts: Mapping[str, str]) -> list[str]:
    if not doubts:
        return []
    listed = abridged([f"{name!r} {reason}" for name, reason in doubts.items()], _DOUBTS_SHOWN)
    first = next(iter(doubts))
    return [
        f"The model would leave something of its training behind: {listed}. Say which to leave "
        f"(exclude=[{first!r}], --exclude {first}) and which to carry over (include=, --include). Both take "
        "names, collections and patterns such as 'clip/*'. To carry one over, give it inputs or feeds."
    ]
