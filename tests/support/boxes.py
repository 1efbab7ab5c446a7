import numpy as np
from hypothesis import strategies as st

from fewframes.boxes import Boxes


def found(*rows):
    """Each row is left, top, right, bottom, and then a probability for each class."""
    table = np.array(rows, float)
    return Boxes(table[:, :4], table[:, 4:])


@st.composite
def corners(draw):
    """On a grid of hundredths, so that a test can count pixels."""
    left, top = draw(st.integers(0, 90)), draw(st.integers(0, 90))
    return np.array([left, top, draw(st.integers(left + 1, 100)), draw(st.integers(top + 1, 100))]) / 100
