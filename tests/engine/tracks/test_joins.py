import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from fewframes.tracks.joins import Ends, join_cost, least_join_cost


@given(st.integers(0, 10**6), st.floats(1, 120))
def test_the_quick_bound_rules_out_no_join(seed, rate):
    random = np.random.default_rng(seed)

    def ends(frames):
        centres, sides, velocity = random.random((3, 200, 2)) ** random.uniform(0.1, 5)
        return Ends(frames, centres, sides + 1e-6, (velocity - 0.5) * random.random() ** 8, random.random((200, 1)))

    tails, heads = ends(np.zeros(200, int)), ends(random.integers(1, 150, 200))
    assert (least_join_cost(tails, heads, rate) <= join_cost(tails, heads, rate) + 1e-9).all()
