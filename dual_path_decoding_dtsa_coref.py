"""From the dual-path head's scores to entities."""

from collections.abc import Sequence

import torch
from torch.nn import functional as F

from .configuration_dtsa_coref import DtsaCorefConfig
from .decoding_dtsa_coref import (
    Cluster,
    Mention,
    Scores,
    build_entities,
    choose_mentions,
    note_choices,
    possible_partners,
)
from .processing_dtsa_coref import Encoding
from .records_dtsa_coref import Record
from .spans_dtsa_coref import MASKED


def decode(scores: Scores, encodings: Sequence[Encoding], config: DtsaCorefConfig) -> list[Record]:
    """The `entities` of each review in a batch, however low they score."""
    can_name, partners = scores["naming_logits"] > MASKED, scores["partners"]
    # A wrong pairing of a start with an end is longer than the spans that it joins, or is
    # classed as not judged, so it gives way to them.
    not_judged, widths = scores["sentiment_logits"].softmax(-1)[..., 0], scores["spans"].diff()
    priority = can_name * (2 - not_judged.double()) - widths[..., 0] / 100
    reviews, kept = choose_mentions(scores, encodings, config, priority)

    # The paper classifies each pair alone: an edge holds where its class beats the other two.
    allowed = possible_partners(partners, kept)
    relations = torch.stack([scores["coreference_logits"], scores["parent_logits"]], -1)
    classes = F.pad(relations, (1, 0)).softmax(-1)
    edges = classes[..., 2] * (allowed & can_name[:, partners] & (classes.argmax(-1) == 2))
    none = (1 - edges.amax(-1, keepdim=True)).minimum(
        torch.where(edges > 0, edges, 2).amin(-1, True) / 2
    )
    antecedents = F.pad(classes[..., 1] * allowed, (1, 0))
    note_choices(
        reviews, kept, partners, antecedents=antecedents, parents=torch.cat([none, edges], -1)
    )
    return [
        {"entities": build_entities(e.text, found, cluster_around_names(found, names), config)}
        for e, found, names in zip(encodings, reviews, can_name.tolist(), strict=True)
    ]


def cluster_around_names(mentions: dict[int, Mention], can_name: Sequence[bool]) -> list[Cluster]:
    """The left path's spans are the entities, and the right path's join them by chains of links.

    The surest links are made first, and none joins two entities.
    """
    groups: dict[int | None, list[int]] = {index: [index] for index in mentions}
    is_named = {index: can_name[index] for index in mentions}
    links = [
        (probability, index, partner)
        for index, mention in mentions.items()
        for partner, probability in mention.antecedents.items()
        if probability > 0.5 and not can_name[index]
    ]
    for _, index, partner in sorted(links, reverse=True):
        few, many = sorted((groups[index], groups[partner]), key=len)
        if few is not many and not (is_named[few[0]] and is_named[many[0]]):
            is_named[many[0]] |= is_named[few[0]]
            many += few
            groups.update(dict.fromkeys(few, many))
    return [Cluster(groups[i], [i], i, m.probability) for i, m in mentions.items() if can_name[i]]
