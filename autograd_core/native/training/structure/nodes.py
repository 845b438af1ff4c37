"""Step 2: rewrite each sum as a weighted sum, a sum of products and a total, as far as it needs."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from .... import ops
from ....rule import Primitive
from ....tape.structure import Slots, Structure
from .graph import NO_BIAS
from .ragged import Ragged
from .terms import Flags, Terms, read_terms

# A shorter sum that shares nothing with another does better beside its like in a vector loop.
_SHORTEST_LONE_SUM = 8
SHORTEST_REDUCTION = 4


@dataclass(frozen=True)
class SumOf:
    """In place of a rule: the sum of products, whose operands are each pair of factors in turn."""

    product: Primitive

    @property
    def name(self) -> str:
        return f"sum of {self.product.name}"


@dataclass(frozen=True, eq=False)
class Steps:
    """Step `i` puts `rules[codes[i]]` of row `i` of `operands` into `slots[i]`."""

    rules: list[Primitive | SumOf]
    codes: Slots
    operands: Ragged
    slots: Slots


@dataclass(frozen=True, eq=False)
class WeightedSums:
    weights: Ragged
    inputs: Ragged
    biases: Slots
    is_chain: Flags
    slots: Slots


@dataclass(frozen=True, eq=False)
class Nodes:
    steps: Steps
    weighted: WeightedSums
    times: Slots  # by slot: greater than its operands'. New slots come after the tape's

    def __str__(self) -> str:
        steps, sums = self.steps, self.weighted
        lines = {
            slot: f"{steps.rules[code].name} {operands}"
            for slot, code, operands in zip(
                steps.slots, steps.codes, steps.operands.lists(), strict=True
            )
        }
        for slot, weights, inputs, bias in zip(
            sums.slots, sums.weights.lists(), sums.inputs.lists(), sums.biases, strict=True
        ):
            lines[slot] = f"{weights} . {inputs}" + f" + {bias}" * bool(bias != NO_BIAS)
        return "\n".join(f"%{x} = {lines[x]}" for x in sorted(lines, key=self.times.__getitem__))


def is_leaf(structure: Structure, slots: Slots) -> Flags:
    """Leaves are the same for every sample: live `Value`s and constants."""
    return (slots >= structure.n_inputs) & (slots < structure.first_step)


def find_nodes(structure: Structure) -> Nodes:
    terms = read_terms(structure)
    owners, roots = terms.owners, terms.roots

    def count(sums: Slots) -> Slots:
        return np.bincount(sums, minlength=len(roots))

    is_weighted, weights, inputs = _tell_weights(structure, terms)
    dense, weights_of, inputs_of = _dense_sums(
        terms, count(owners[is_weighted]), weights[is_weighted], inputs[is_weighted]
    )
    is_dense = count(dense) > 0
    is_long = count(owners) + terms.others.lengths >= SHORTEST_REDUCTION
    is_rewritten = is_dense | is_long | terms.is_listed
    biases, others = _take_biases(structure, terms.others, dense, weights_of)

    # Any other product goes into a sum of products, or else is a step of its own.
    remains = is_rewritten[owners] & ~(is_weighted & is_dense[owners])
    owners, pairs = owners[remains], np.stack([terms.left[remains], terms.right[remains]], axis=1)
    is_loose = is_leaf(structure, pairs).any(axis=1)
    loose, n_paired = owners[is_loose], count(owners[~is_loose])
    paired = np.flatnonzero(n_paired)
    factors = Ragged.of_lengths(2 * n_paired[paired], pairs[~is_loose].ravel())

    # A sum of one part gives it its slot. The parts of any other get new slots, and a total.
    parts = np.concatenate([dense, paired, loose])
    is_total = is_rewritten & ((count(parts) != 1) | (others.lengths > 0))
    is_new = is_total[parts]
    part_slots = np.where(is_new, structure.size - 1 + is_new.cumsum(), roots[parts])
    times = np.append(2 * np.arange(structure.size), 2 * roots[parts[is_new]] - 1)
    totals = np.flatnonzero(is_total)
    addends = Ragged.by_owner(
        np.append(parts, others.owners), np.append(part_slots, others.items), len(roots)
    )

    new_rules = [SumOf(ops.multiply), SumOf(ops.chain), ops.multiply, ops.chain, ops.TOTAL, ops.add]
    rules: list[Any] = list(dict.fromkeys([*new_rules, *structure.distinct_rules]))
    kept = np.flatnonzero(~np.append(is_rewritten, False)[terms.part_of[structure.first_step :]])
    codes = [
        np.where(terms.is_chain[paired], rules.index(SumOf(ops.chain)), 0),
        np.where(terms.is_chain[loose], rules.index(ops.chain), rules.index(ops.multiply)),
        np.full(len(totals), rules.index(ops.TOTAL)),
        structure.by_rule(rules.index)[kept],
    ]
    unchanged = Ragged(structure.starts, structure.operands).take(kept)
    operands = [factors, Ragged.of_table(pairs[is_loose]), addends.take(totals), unchanged]
    slots = [part_slots[len(dense) :], roots[totals], structure.first_step + kept]
    return Nodes(
        Steps(rules, np.concatenate(codes), Ragged.stack(operands), np.concatenate(slots)),
        WeightedSums(
            weights_of, inputs_of, biases, terms.is_chain[dense], part_slots[: len(dense)]
        ),
        times,
    )


def _tell_weights(structure: Structure, terms: Terms) -> tuple[Flags, Slots, Slots]:
    """For each product: whether it has one weight, which factor that is, and the other."""
    leaves = is_leaf(structure, np.arange(structure.size))
    left, right = terms.left, terms.right
    # Where both are leaves, as with padding or a first state, the weight is the one that
    # multiplies an activation elsewhere. A live `Value` has a better claim than a constant.
    claim = np.zeros(structure.size, np.int8)
    claim[left[~leaves[right]]] = claim[right[~leaves[left]]] = 1
    claim[structure.n_inputs :][: structure.n_live] *= 2
    claim *= leaves
    left_claim, right_claim = claim[left], claim[right]
    is_left = left_claim > right_claim
    return left_claim != right_claim, np.where(is_left, left, right), np.where(is_left, right, left)


def _dense_sums(
    terms: Terms, lengths: Slots, weights: Slots, inputs: Slots
) -> tuple[Slots, Ragged, Ragged]:
    """The sums whose weighted terms are worth a matrix product, with their weights and inputs."""
    sums = np.flatnonzero(lengths)
    lengths, is_dot = lengths[sums], terms.is_dot[sums]
    weights_of, inputs_of = Ragged.of_lengths(lengths, weights), Ragged.of_lengths(lengths, inputs)
    is_dense = lengths >= np.where(is_dot, 2, _SHORTEST_LONE_SUM)
    if is_dense.all():
        return sums, weights_of, inputs_of
    is_dense |= _is_shared(inputs_of) & (lengths >= np.where(is_dot, 1, 2))
    is_dense |= _is_shared(weights_of) & (lengths >= SHORTEST_REDUCTION)
    chosen = np.flatnonzero(is_dense)
    return sums[chosen], weights_of.take(chosen), inputs_of.take(chosen)


def _is_shared(rows: Ragged) -> Flags:
    numbers = rows.numbered()
    return np.bincount(numbers)[numbers] > 1


def _take_biases(
    structure: Structure, others: Ragged, dense: Slots, weights: Ragged
) -> tuple[Slots, Ragged]:
    """A bias for each of the `dense` sums, and the other terms that are left."""
    terms, owners = others.items, others.owners
    # Live slots come before constants, so a trained bias is preferred.
    leaves = np.flatnonzero(is_leaf(structure, terms))
    leaves = leaves[np.argsort(terms[leaves], kind="stable")]
    sums, firsts = np.unique(owners[leaves], return_index=True)
    chosen = np.full(len(others), -1)
    chosen[sums] = leaves[firsts]
    chosen = chosen[dense]
    biases = np.append(terms, NO_BIAS)[chosen]
    if (chosen >= 0).any():  # a bias belongs to the matrix only if every use of its row adds it
        rows = weights.numbered()
        usual = np.empty_like(biases)
        usual[rows] = biases
        biases[np.isin(rows, rows[biases != usual[rows]])] = NO_BIAS
    taken = chosen[biases != NO_BIAS]
    return biases, Ragged.by_owner(np.delete(owners, taken), np.delete(terms, taken), len(others))
