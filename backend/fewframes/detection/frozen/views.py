"""Varied views of a labelled frame. The backbone is frozen, so each view's features are computed once and cached."""

import zlib
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from fewframes.boxes import Boxes, Floats, Picture, area
from fewframes.detection.detector import LabelledFrame

_ZOOM = 1.3
_FILL = (124, 116, 104)
_WHOLE_ENOUGH = 0.75
"""A box with less of its area left in a tile is neither an object nor background."""


@dataclass(frozen=True)
class _Tile:
    """Shows the frame's point `p` at `p * scale + shift`, inside `bounds`. All in fractions of the canvas."""

    bounds: Floats
    scale: Floats
    shift: Floats
    gain: Floats


class View:
    """View 0 is the frame itself; the others are flipped, zoomed, shifted and tinted.

    Where objects are small, most views are mosaics of their surroundings. One pass of the backbone then gives up to
    twelve examples of an object, at different offsets from the feature grid. Tiles favour the frame's rare classes.
    """

    def __init__(self, labelled: LabelledFrame, number: int) -> None:
        self.labelled, self.number = labelled, number
        self.key = f"{labelled.key}-{labelled.boxes.digest()}-{number}" if number else labelled.key

    @cached_property
    def _tiles(self) -> list[_Tile]:
        random = np.random.default_rng(zlib.crc32(self.key.encode()))
        return _lay_out(self.labelled.boxes, self.number, random) if self.number else []

    def boxes(self) -> Boxes:
        source, parts = self.labelled.boxes, []
        for tile in self._tiles:
            corners = source.xyxy.reshape(-1, 2, 2) * tile.scale + tile.shift
            moved = np.sort(corners, axis=1).reshape(-1, 4)
            cut = moved.clip(np.tile(tile.bounds[:2], 2), np.tile(tile.bounds[2:], 2)).astype(np.float32)
            share = area(cut) / area(moved)
            parts.append(Boxes(cut, source.probabilities * (share >= _WHOLE_ENOUGH)[:, None])[share > 0.1])
        return Boxes.concatenate(parts) if parts else source

    def get_mirrored_regions(self) -> Floats:
        """Return the (n, 4) corners of the tiles that are flipped horizontally, as fractions of the canvas."""
        return np.array([tile.bounds for tile in self._tiles if tile.scale[0] < 0]).reshape(-1, 4)

    def render(self, picture: Picture) -> Picture:
        canvas = picture.copy()
        size = np.array(picture.shape[1::-1])
        for tile in self._tiles:
            left, top, right, bottom = np.rint(tile.bounds * np.tile(size, 2)).astype(int)
            # OpenCV counts from pixel centres, boxes from pixel edges.
            offset = tile.shift * size - (left, top) + (tile.scale - 1) / 2
            matrix = np.column_stack([np.diag(tile.scale), offset])
            part = cv2.warpAffine(
                picture, matrix, (right - left, bottom - top), flags=cv2.INTER_CUBIC, borderValue=_FILL
            )
            canvas[top:bottom, left:right] = cv2.transform(part, np.diag(tile.gain))
        return canvas


def _lay_out(boxes: Boxes, number: int, random: np.random.Generator) -> list[_Tile]:
    objects = boxes[boxes.confidence > 0]
    grid = np.ones(2, int)
    if len(objects) and number % 4 != 1:
        largest = (objects.xyxy[:, 2:] - objects.xyxy[:, :2]).max(axis=0)
        grid = (1 / (largest * (3.0, 2.0))).astype(int).clip(1, (4, 3))
    tiles = []
    for cell in np.ndindex(*grid):
        bounds = np.concatenate([cell / grid, np.add(cell, 1) / grid])
        zoom = _ZOOM ** random.uniform(-1, 1) * 1.08 ** random.uniform(-1, 1, 2)
        scale = zoom * (random.choice([-1, 1]), 1)
        focus = np.full(2, 0.5)
        if len(objects):
            rarity = 1 / np.bincount(objects.class_ids)[objects.class_ids]
            chosen = objects.xyxy[random.choice(len(objects), p=rarity / rarity.sum())]
            focus = (chosen[:2] + chosen[2:]) / 2 + random.uniform(-0.25, 0.25, 2) / grid
        # Stay inside the picture where it is large enough.
        reach = np.minimum(0.5, 0.5 / grid / zoom)
        focus = focus.clip(reach, 1 - reach) + random.uniform(-0.02, 0.02, 2)
        gain = 1.2 ** random.uniform(-1, 1) * 1.06 ** random.uniform(-1, 1, 3)
        tiles.append(_Tile(bounds, scale, (bounds[:2] + bounds[2:]) / 2 - focus * scale, gain))
    return tiles
