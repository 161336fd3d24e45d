from datetime import date, datetime

import pytest
from made_reviews import bad, says

from dtsa_coref.reporting import roll_up
from dtsa_coref.reporting.dates import AmbiguousDates, read_dates


def rows_with(column, cells):
    return [says(bad("bed"), meta={column: cell}) for cell in cells]


@pytest.mark.parametrize(
    "cell",
    [
        "2024-03-25",
        "2024/3/25",
        "20240325",
        "2024-03-25T23:10:00.123Z",
        "2024-03-25 08:10:00+05:30",
        "2024-03-25 08:10:00+02 Europe/Paris",
        "2024年3月25日",
        "25/03/2024",
        "25.3.24",
        "3/25/2024 3:38 PM",
        " on 03/25/24 15:30 PM (PDT)",
        "03 25, 2024",
        "25th March 2024",
        "25-Mar-24",
        "Reviewed in Canada on March 25, 2024",
        "Mon Mar 25 14:22:01 +0000 2024",
        "1711375200",
        "1711375200000",
        "45376",
        str(datetime(2024, 3, 25, 9)),
    ],
)
def test_dates_are_read_as_exports_spell_them(cell):
    assert read_dates([cell], "date") == [date(2024, 3, 25)]


@pytest.mark.parametrize(
    "cell", ["", "15 days ago", "5 mars 2024", "March 5", "2024", "2024-13-01", "1900-01-01", "4"]
)
def test_what_is_no_date_is_not_made_one(cell):
    assert read_dates([cell], "date") == [None]


def test_day_and_month_are_never_guessed():
    assert read_dates(["03/04/2024", "13/04/2024"], "d")[0] == date(2024, 4, 3)
    assert read_dates(["03/04/2024", "04/13/2024"], "d")[0] == date(2024, 3, 4)
    for cells in (["03/04/2024"], ["13/04/2024", "04/13/2024"], ["24/03/05", "24/03/06"]):
        with pytest.raises(AmbiguousDates):
            read_dates(cells, "d")
    rows = rows_with("Date", ["01/02/2024", "01/05/2024"])
    unasked = roll_up(rows)
    assert unasked.timeline is None and "--date-order" in unasked.notes[0]
    with pytest.raises(ValueError, match="--date-order"):
        roll_up(rows, date_column="date")
    months = roll_up(rows, date_order="dmy").timeline
    assert months.names == ["2024-02", "2024-03", "2024-04", "2024-05"]
    assert months.sizes.tolist() == [1, 0, 0, 1]


def test_numbers_are_dates_only_in_a_column_of_dates():
    rows = [says(bad("bed"), meta={"sku": 45376 + n, "date": 45376 + 400 * n}) for n in range(2)]
    summary = roll_up(rows, group_by=["sku", "date"], period="year")
    assert [g.names for g in summary.groupings] == [["45376", "45377"], ["2024", "2025"]]
    assert summary.timeline.column == "date"
    assert [roll_up(rows, where=f"{name}>=2025").reviews for name in ("sku", "date")] == [2, 1]


def test_obvious_columns_are_used_and_named():
    summary = roll_up(rows_with("Review_Date", ["2020-01-05", "2024-02-20", "soon"]))
    assert (summary.timeline.column, len(summary.timeline.names)) == ("Review_Date", 50)
    assert summary.notes == [
        'Reviews with no readable date in "Review_Date", left out of the trends: 1.'
    ]
    ratings = roll_up(
        rows_with("Stars", [4, "4.0", "3,5", "4/5", "4.0 out of 5 stars", "★★☆"])
    ).ratings
    assert (ratings.column, ratings.stars.tolist()) == ("Stars", [4, 4, 3.5, 4, 4, 2])
    assert roll_up(rows_with("score", [3, 250, 41])).ratings is None
    assert roll_up(rows_with("score", [3, 250, 41]), rating_column="score").ratings.reviews == 3


@pytest.mark.parametrize(
    "condition, ids",
    [
        ("Rating<=2", "a"),
        ("rating > 2", "bc"),
        ("Rating=10", "c"),
        ("Rating==3", "b"),
        ("class_name=JEANS", "a"),
        ("Class Name = 'Fine gauge'", "b"),
        ("Class Name=jeans|fine gauge", "ab"),
        ("Class Name!=Jeans", "bcd"),
        ("Class Name=", "cd"),
        ("Class Name~gauge", "b"),
        ("text~BED", "abcd"),
        ("id=c", "c"),
        ("when>=2025", "bc"),
        ("when<=2025-01", "ab"),
        ("when=2025-02-01", "c"),
        ("sku=921820829963116951", "b"),
        (["Rating>2", "Rating<10"], "b"),
    ],
)
def test_where_filters_by_any_column(condition, ids):
    columns = ("Rating", "Class Name", "when", "sku")
    table = {
        "a": ("2", "Jeans", "31/12/2024", 921820829963116950),
        "b": (3.0, "Fine gauge", "31/01/2025 23:00", 921820829963116951),
        "c": ("10", None, "01/02/2025"),
        "d": (),
    }
    rows = [
        says(bad("bed"), id=key, meta=dict(zip(columns, cells, strict=False)))
        for key, cells in table.items()
    ]
    summary = roll_up(rows, where=condition)
    assert "".join(quote.id for quote in summary.complaints[0].quotes()) == ids
    assert summary.reviews == len(ids)


@pytest.mark.parametrize(
    "options, words",
    [
        ({"where": "shop"}, "is no condition"),
        ({"where": "shop=>2"}, "is no condition"),
        ({"where": "shop<big"}, "neither a number nor a date"),
        ({"where": "shop<2"}, "values such as 'A'"),
        ({"where": "town=A"}, "Columns: shop"),
        ({"rating_column": "shop"}, "must hold numbers"),
        ({"date_column": "shop"}, "must hold dates"),
        ({"group_by": "shop", "period": "month"}, "needs a column of dates"),
        ({"period": "decade"}, "must be one of"),
    ],
)
def test_a_column_that_cannot_serve_gives_the_cause(options, words):
    with pytest.raises(ValueError, match=words):
        roll_up(rows_with("shop", "AB"), **options)
