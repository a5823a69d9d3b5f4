"""What the coordinator and a shard exchange while a snapshot is built. See building.proto."""

from msgspec import Struct, field

from webcore.arrays import Array, Strings

MIXING_DEPTH = 12  # how many past rounds Anderson mixing combines


class Boundary(Struct, frozen=True):
    """A shard's size, and the URLs that it needs other shards to resolve."""

    nodes: int
    urls: Strings
    owners: Array


class Destinations(Struct, frozen=True):
    """For each of some URLs, the node that its redirects end at, and their number (`hops`).

    In a shard's reply, `node` counts from the shard's first node. Where a redirect leaves the
    shard, `onward` is the position of its target in that shard's `Boundary.urls`. In the
    coordinator's request, `node` is the global number.
    """

    node: Array
    domain: Array
    hops: Array
    onward: Array


class Anchors(Struct, frozen=True):
    """Anchor texts: `count` pages link to `node` with `text`. The rows are sorted by node."""

    node: Array
    text: Strings
    count: Array


class BoundaryNodes(Struct, frozen=True):
    """The targets of links between shards, ascending, and the number of such links to each."""

    node: Array
    links: Array


class Connected(Struct, frozen=True):
    """A shard's link counts, and the targets and anchor texts of its links to other shards."""

    links: int
    cross_links: int
    anchors: Anchors
    exits: BoundaryNodes = field(name="ports")


class Flow(Struct, frozen=True):
    """Score that crosses between shards: a sum for each boundary node, and that of dead ends."""

    boundary: Array = field(name="shares")
    dead_ends: float = field(name="dead")


class StepInput(Struct, frozen=True):
    """The inflow from the last round's scores, and the mixing weights of the last few rounds."""

    inflow: Flow
    weights: Array


class Oscillation(Struct, frozen=True):
    """How many nodes toggle, and their summed amplitude in this round and the one before."""

    nodes: int = 0
    amplitude: float = field(default=0.0, name="size")
    amplitude_before: float = field(default=0.0, name="size_before")


class StepResult(Struct, frozen=True):
    """A shard's report on one round."""

    outflow: Flow
    residual: float  # of the scores that the round began with
    products: Array  # dot products of this round's change with the last few, oldest first
    oscillation: Oscillation = field(name="swing")
