import json

import numpy as np
import pytest
from helpers import write_lines
from made_reviews import bad, says, shop

from dtsa_coref.reporting import roll_up


def planted(thing, product, month):
    if thing == "zipper" and product == 5:
        return 0.35
    return 0.16 if thing == "hood" and month >= 21 else 0.04


def test_a_planted_rise_hot_spot_and_cost_are_found(cli, tmp_path):
    source = write_lines(tmp_path / "r.jsonl", shop(0, chance=planted, costs={"lining": 1.5}))
    printed = cli("report", source, "--group-by", "product", "-o", tmp_path / "r.json").out
    assert '"Rating"' in printed and '"Date"' in printed
    found = json.loads((tmp_path / "r.json").read_text("utf-8"))

    [rising] = [theme for theme in found["complaints"] if theme["rising"]]
    assert rising["thing"] == "hood" and "2025-09" <= rising["rise"]["since"] <= "2025-11"
    assert len(found["timeline"]["periods"]) == 24

    [spot] = found["hotspots"]
    rows = [row for row in shop(0, chance=planted) if row["meta"]["Product"] == 5]
    assert (spot["column"], spot["group"], spot["thing"]) == ("Product", "5", "zipper")
    assert (spot["reviews"], spot["out_of"]) == (
        sum("zipper" in r["text"] for r in rows),
        len(rows),
    )

    [costly] = found["costliest"]
    low, high = costly["stars_lost_interval"]
    assert costly["thing"] == "lining" and 1.3 < low < 1.5 < high < 1.7

    shown = cli("report", source, "--group-by", "product").out
    assert all(
        words in shown for words in ("Stars lost", "Rising", rising["rise"]["since"], "Product 5")
    )


@pytest.mark.parametrize("seed", range(10))
def test_records_with_nothing_planted_show_nothing(seed):
    summary = roll_up(shop(seed), group_by="Product")
    assert len(summary.complaints) == 12 and all(theme.cost for theme in summary.complaints)
    assert summary.rising + summary.hotspots + summary.topic_hotspots + summary.costliest == []


@pytest.mark.parametrize(
    "chance, rising",
    [
        (lambda month: 0.01 + month / 150, True),
        (lambda month: 0.25 if month == 23 else 0.04, True),
        (lambda month: 0.2 - month / 150, False),
        (lambda month: 0.4 if month in (15, 16, 17) else 0.04, False),
    ],
    ids=["steady", "sudden", "falling", "over"],
)
def test_only_what_is_still_high_is_rising(chance, rising):
    rows = shop(1, chance=lambda thing, _, month: chance(month) if thing == "hood" else 0.04)
    assert [theme.thing for theme in roll_up(rows).rising] == ["hood"] * rising


def test_a_cost_is_net_of_the_other_complaints():
    reviews = {(): 60, ("bed",): 20, ("bed", "lamp"): 30, ("lamp",): 10, ("tap", "sink"): 10}
    rows = [
        says(*map(bad, things), meta={"stars": 5 - n % 2 - 2 * ("bed" in things)})
        for things, count in reviews.items()
        for n in range(count)
    ]
    costs = {theme.thing: theme.cost for theme in roll_up(rows).complaints}
    assert (costs["bed"].stars, costs["bed"].total) == pytest.approx((2, 100))
    assert costs["lamp"].stars == pytest.approx(0, abs=1e-9) and not costs["lamp"].significant
    assert costs["tap"] is costs["sink"] is None


def test_a_lone_complaints_interval_is_that_of_a_difference_of_means():
    with_it, without = np.array([1, 2, 3, 2, 1, 3]), np.array([3, 5] * 20)
    rows = [says(bad("bed"), meta={"stars": int(stars)}) for stars in with_it]
    cost = roll_up(rows + [says(meta={"stars": int(s)}) for s in without]).complaints[0].cost
    variance = (6 * with_it.var() + 40 * without.var()) / 44
    margin = 2.5706 * np.sqrt(variance * (1 / 6 + 1 / 40))
    assert cost[:3] == pytest.approx((2, 2 - margin, 2 + margin), abs=1e-3)
