import pytest

from nqkit.data import load_uci

# Shape of X, test rows per split, and how the first and the last published test lists begin.
PUBLISHED = {
    "concrete": ((1030, 8), 103, [87, 751, 655], [212, 908, 49]),
    "energy": ((768, 8), 77, [648, 166, 595], [484, 395, 446]),
    "kin8nm": ((8192, 8), 819, [7393, 1170, 7286], [667, 6057, 5197]),
    "naval": ((11934, 16), 1193, [3235, 7656, 10711], [10947, 10184, 5970]),
    "power": ((9568, 4), 957, [6156, 8939, 6548], [7752, 5585, 5978]),
    "protein": ((45730, 9), 4573, [27343, 33875, 31047], [39285, 15115, 2476]),
    "wine": ((1599, 11), 160, [505, 1445, 1255], [297, 1329, 866]),
    "yacht": ((308, 6), 31, [121, 115, 286], [74, 54, 250]),
}


@pytest.mark.parametrize("name", PUBLISHED)
def test_tables_and_splits_are_the_published_ones(name, needs_data):
    needs_data(f"uci/{name}.txt")
    table, (shape, test_rows, first, last) = load_uci(name), PUBLISHED[name]
    assert table.X.shape == shape
    for k, start in [(0, first), (table.splits - 1, last)]:
        train, test = table.split(k)
        assert (len(test), test[:3].tolist()) == (test_rows, start)
        assert sorted([*train, *test]) == list(range(shape[0]))
    with pytest.raises(ValueError, match="splits 0 to"):
        table.split(table.splits)


def test_the_naval_target_is_the_first_of_its_two_responses(needs_data):
    needs_data("uci/naval.txt")
    y = load_uci("naval").y
    assert (len(set(y)), y.min(), y.max()) == (51, 0.95, 1)


def test_an_unknown_table_lists_the_valid_ones():
    with pytest.raises(ValueError, match="concrete, energy"):
        load_uci("boston")
