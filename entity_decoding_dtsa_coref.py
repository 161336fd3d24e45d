"""From the entity head's scores to entities, their roles and the opinions on them."""

from collections import defaultdict
from collections.abc import Collection, Sequence

import numpy as np
from torch import Tensor
from torch.nn import functional as F

from .configuration_dtsa_coref import DtsaCorefConfig
from .decoding_dtsa_coref import (
    Choices,
    Cluster,
    Mention,
    Scores,
    build_entities,
    choose_mentions,
    note_choices,
    possible_partners,
)
from .opinion_decoding_dtsa_coref import OpinionReader
from .processing_dtsa_coref import Encoding
from .records_dtsa_coref import ROLES, Entity, Record, naming_index
from .spans_dtsa_coref import MASKED


def decode(scores: Scores, encodings: Sequence[Encoding], config: DtsaCorefConfig) -> list[Record]:
    """The `entities` and any `opinions` of each review in a batch, however low they score."""
    partners = scores["partners"]
    reviews, kept = choose_mentions(scores, encodings, config, scores["mention_logits"].sigmoid())
    allowed = possible_partners(partners, kept)
    is_earlier = partners < partners.new_tensor(range(len(partners)))[:, None]
    note_choices(
        reviews,
        kept,
        partners,
        antecedents=_chances(scores["coreference_logits"], allowed & is_earlier),
        parents=_chances(scores["parent_logits"], allowed),
    )
    roles = scores["role_logits"].softmax(-1).numpy() if config.finds_roles else None
    reader = OpinionReader(scores, kept, config) if config.finds_opinions else None
    pronouns = frozenset(config.rules.pronouns)

    found = []
    for row, (encoding, mentions) in enumerate(zip(encodings, reviews, strict=True)):
        groups, sureness = group_by_antecedents(mentions)
        clusters = [_name(encoding.text, mentions, group, sureness, pronouns) for group in groups]
        entities = build_entities(encoding.text, mentions, clusters, config)
        item = None if roles is None else assign_roles(entities, groups, roles[row])
        opinions = {"opinions": reader.read(row, encoding, groups, item)} if reader else {}
        found.append({"entities": entities, **opinions})
    return found


def _chances(logits: Tensor, allowed: Tensor) -> Tensor:
    """`(batch, M, 1 + K)` probabilities of no partner, and of each that is allowed."""
    return F.pad(logits.masked_fill(~allowed, MASKED), (1, 0)).softmax(-1)


def group_by_antecedents(mentions: dict[int, Mention]) -> tuple[list[list[int]], dict[int, float]]:
    """Each mention joins the group that holds most of its antecedent probability.

    Returns the groups, and that probability for each mention.
    """
    groups: list[list[int]] = []
    group_of: dict[int | None, int | None] = {None: None}
    sureness = {}
    for index, mention in mentions.items():
        votes: Choices = defaultdict(float, {None: 0.0})
        for antecedent, probability in mention.antecedents.items():
            votes[group_of[antecedent]] += probability
        best = max(votes, key=votes.__getitem__)
        sureness[index] = votes[best]
        if best is None:
            best = len(groups)
            groups.append([])
        groups[best].append(index)
        group_of[index] = best
    return groups, sureness


def _name(
    text: str,
    mentions: dict[int, Mention],
    members: list[int],
    sureness: dict[int, float],
    pronouns: Collection[str],
) -> Cluster:
    words = [text[mentions[i].start : mentions[i].end] for i in members]
    naming = members[naming_index(words, pronouns)]
    return Cluster(members, members, naming, mentions[naming].probability * sureness[naming])


def assign_roles(entities: list[Entity], groups: list[list[int]], roles: np.ndarray) -> int | None:
    """Give each top-level entity its likeliest role, and return the index of the one item."""
    votes = {
        index: roles[members].sum(0).tolist()
        for index, members in enumerate(groups)
        if entities[index]["parent"] is None
    }
    claims = {index: row[0] for index, row in votes.items() if row[0] == max(row)}
    item = max(claims, key=claims.__getitem__, default=None)
    for index, (_, part, other) in votes.items():
        entities[index]["role"] = ROLES[0 if index == item else 1 if part >= other else 2]
    return item
