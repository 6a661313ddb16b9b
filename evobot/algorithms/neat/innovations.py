"""The nodes and links that have appeared in a run. A link's index is its innovation number.

Nodes are numbered: the inputs, a constant bias input, the outputs, and then the hidden nodes. Each has a fixed depth,
from 0 for the inputs to 1 for the outputs. A link to a greater depth is feed-forward, and any other is recurrent, so
no mutation or crossover can create a cycle of feed-forward links.
"""

import numpy as np

from evobot.io.serialization import Arrays

NULL_LINK = 0  # pads a genome's links; it is never enabled
NO_NODE = -1


class Innovations:
    """The registry that gives the same number to the same structure, in whichever genome it arises.

    Attributes:
        depths: (nodes,).
        sources: (links,): each link's source node.
        targets: (links,).
        split_nodes: (links,): the node that was inserted into each link, or `NO_NODE`.
    """

    def __init__(self, input_count: int, output_count: int) -> None:
        self.bias_node = input_count
        self.output_nodes = np.arange(output_count) + input_count + 1
        self.depths = np.repeat([0.0, 1.0], [input_count + 1, output_count])
        self.sources = np.array([self.bias_node])
        self.targets = np.array([self.bias_node])
        self.split_nodes = np.array([NO_NODE])
        self._links_by_endpoints: dict[tuple[int, int], int] = {}

    def register_links(self, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Return the innovation number of each link from `sources` to `targets`, and number those that are new."""
        known = self._links_by_endpoints
        links = np.array(
            [known.setdefault(pair, len(known) + 1) for pair in zip(sources.tolist(), targets.tolist(), strict=True)],
            int,
        )
        is_new = links >= len(self.sources)
        padding = np.full(len(known) + 1 - len(self.sources), NO_NODE)
        self.sources, self.targets, self.split_nodes = (
            np.concatenate([array, padding]) for array in (self.sources, self.targets, self.split_nodes)
        )
        self.sources[links[is_new]] = sources[is_new]
        self.targets[links[is_new]] = targets[is_new]
        return links

    def register_nodes(self, depths: np.ndarray) -> np.ndarray:
        """Return the numbers of new hidden nodes at `depths`."""
        self.depths = np.concatenate([self.depths, depths])
        return np.arange(len(self.depths) - len(depths), len(self.depths))

    def split_links(self, links: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return the node that splits each of the feed-forward `links`. A new one is at a random depth within it."""
        unsplit = np.unique(links[self.split_nodes[links] == NO_NODE])
        low = self.depths[self.sources[unsplit]]
        high = self.depths[self.targets[unsplit]]
        self.split_nodes = self.split_nodes.copy()
        self.split_nodes[unsplit] = self.register_nodes(low + rng.uniform(0.25, 0.75, len(unsplit)) * (high - low))
        return self.split_nodes[links]

    def remove_unused(self, links: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Keep only `links` and their nodes, in order. Return the new number of each old link, and of each old node.

        The node table has a last entry for `NO_NODE`.
        """
        is_link_used = np.zeros(len(self.sources), bool)
        is_link_used[links] = is_link_used[NULL_LINK] = True
        is_node_used = np.arange(len(self.depths)) <= self.output_nodes[-1]
        is_node_used[self.sources[is_link_used]] = is_node_used[self.targets[is_link_used]] = True
        node_numbers = np.append(np.where(is_node_used, is_node_used.cumsum() - 1, NO_NODE), NO_NODE)
        state = {
            name: node_numbers[getattr(self, name)[is_link_used]] for name in ("sources", "targets", "split_nodes")
        }
        self.load_state_dict(state | {"depths": self.depths[is_node_used]})
        return is_link_used.cumsum() - 1, node_numbers

    def state_dict(self) -> Arrays:
        """Return the registry's arrays, which later calls replace but do not modify."""
        return {
            "depths": self.depths,
            "sources": self.sources,
            "targets": self.targets,
            "split_nodes": self.split_nodes,
        }

    def load_state_dict(self, state: Arrays) -> None:
        self.depths = state["depths"]
        self.sources = state["sources"]
        self.targets = state["targets"]
        self.split_nodes = state["split_nodes"]
        pairs = zip(self.sources[1:].tolist(), self.targets[1:].tolist(), strict=True)
        self._links_by_endpoints = {pair: link for link, pair in enumerate(pairs, 1)}
