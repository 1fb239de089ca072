import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import adjusted_rand_score

from topictree.blocks import Blocks
from topictree.models.stacked.column_start import column_start


def table():
    """Four groups of five correlated columns, on very different scales, and a constant column."""
    rng = np.random.default_rng(0)
    counts = rng.poisson(rng.gamma(2, 1, (500, 4)).repeat(5, axis=1))
    return np.column_stack([counts * rng.choice([1.0, 100], 20), np.full(500, 3)])


@pytest.mark.parametrize("hidden", [0, 0.3])
def test_topics_are_groups_of_correlated_columns(hidden):
    X = table()
    X[np.random.default_rng(1).random(X.shape) < hidden] = np.nan
    topics = column_start(Blocks(X), 4)
    assert adjusted_rand_score(np.arange(20) // 5, topics[:, :20].argmax(axis=0)) == 1
    assert not topics[:, 20].any()


def test_sparse_equals_dense():
    dense, thin = (column_start(Blocks(form(table())), 4) for form in (np.array, sparse.csr_array))
    np.testing.assert_allclose(thin, dense)


def test_there_is_no_start_without_more_varied_columns_than_topics():
    assert column_start(Blocks(table()), 20) is None


@pytest.mark.parametrize("k", [2, 7, 11])
def test_columns_that_tie_still_give_every_topic_one(k):
    X = np.repeat(np.random.default_rng(0).random((50, 3)), 4, axis=1)
    members = column_start(Blocks(X), k) > 0
    assert members.any(axis=1).all()
    assert (members.sum(axis=0) == 1).all()
