"""What the coordinator and a shard exchange while a snapshot is built. See building.proto."""

from msgspec import Struct

from webcore.arrays import Array

MIXING_DEPTH = 12  # how many past rounds a shard remembers


class Boundary(Struct, frozen=True):
    """A shard's size, and the URLs that it needs other shards to resolve."""

    nodes: int
    urls: list[str]
    owners: Array


class Destinations(Struct, frozen=True):
    """Where some URLs lead. From their owner, `node` is local, and `onward` may point into its
    own boundary instead. From the coordinator, `node` is final.
    """

    node: Array
    domain: Array
    hops: Array
    onward: Array


class Anchors(Struct, frozen=True):
    """How many pages link to a node with a text. The nodes ascend."""

    node: Array
    text: list[str]
    count: Array


class BoundaryNodes(Struct, frozen=True):
    """The nodes that links from another shard end in, ascending, and how many end in each."""

    node: Array
    links: Array


class Connected(Struct, frozen=True):
    links: int
    cross_links: int
    ports: BoundaryNodes
    anchors: Anchors


class Flow(Struct, frozen=True):
    """Score that crosses between shards: a share per port, and the score of dead ends."""

    shares: Array
    dead: float


class StepInput(Struct, frozen=True):
    """The flow that belongs to the latest result, and the weights of the last few results."""

    inflow: Flow
    weights: Array


class Swing(Struct, frozen=True):
    """The nodes that toggle, and the size of their swing in this round and the one before."""

    nodes: int = 0
    size: float = 0.0
    size_before: float = 0.0


class StepResult(Struct, frozen=True):
    """What one round did to a shard."""

    outflow: Flow
    residual: float  # of the scores that the round began with
    products: Array  # of this round's change with each remembered change, oldest first
    swing: Swing
