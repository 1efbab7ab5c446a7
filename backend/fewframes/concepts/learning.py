"""From a concept's words, its answers and any borrowed labels to its logits."""

import numpy as np
from threadpoolctl import ThreadpoolController

from fewframes.boxes import Floats
from fewframes.concepts.borrowing import Borrowed
from fewframes.concepts.classifier import hints_of, train_classifier
from fewframes.concepts.collection import Collection
from fewframes.concepts.index import Indexer
from fewframes.concepts.tally import Tag, Tally

# NumPy's and SciPy's thread pools get in each other's way, which doubles the time.
_POOLS = ThreadpoolController()


class Learned:
    """is_positive, left_out: the label of each of `tally.labelled`, and its logit had it not been answered."""

    def __init__(
        self,
        concept: str,
        description: str,
        collection: Collection,
        tally: Tally,
        indexer: Indexer,
        borrowed: Borrowed | None = None,
    ) -> None:
        self._collection = collection
        self._direction = indexer.direction_of(description or concept.replace("_", " "))
        self._hints = hints_of(collection.likeness(self._direction), collection.mentions(concept))
        self.is_positive = labels = tally.tags[tally.labelled] == Tag.POSITIVE
        examples, hints = collection.features[tally.labelled], self._hints[tally.labelled]
        if borrowed is not None:
            borrowed = borrowed.phased_out(labels, len(tally) / len(collection))
            examples = examples.joined(collection.foreign(borrowed.embeddings, borrowed.colours))
            hints = np.vstack([hints, self._foreign_hints(borrowed.embeddings)])
            labels = np.append(labels, borrowed.is_positive)
        with _POOLS.limit(limits=1, user_api="blas"):
            self._classifier = train_classifier(examples, hints, labels)
        self.sources = list(self._classifier.sources)
        self.left_out = self._classifier.left_out[: len(self.is_positive)]

    def logits(self) -> Floats:
        with _POOLS.limit(limits=1, user_api="blas"):
            return self._classifier.logits(self._collection.features, self._hints)

    def foreign_logits(self, embeddings: Floats, colours: Floats) -> Floats:
        return self._classifier.logits(self._collection.foreign(embeddings, colours), self._foreign_hints(embeddings))

    def _foreign_hints(self, embeddings: Floats) -> Floats:
        return hints_of(self._collection.likeness(self._direction, embeddings), np.zeros(len(embeddings), bool))
