"""Long videos and many videos, made from short ones."""

import struct

import av

from fewframes.boxes import Boxes
from fewframes.simulation.datasets import load_dataset
from fewframes.video.encoding import write_mp4

OBJECT = ["object"]


def dataset_named(name, data, work):
    return load_dataset(data / "boxes" / name, work / "truth")


def as_objects(boxes):
    known = boxes.confident()
    return Boxes.certain(known.xyxy, [0] * len(known), 1)


def excerpt(video, frames, size, path):
    write_mp4(path, video.pictures(frames, size), size, video.rate)
    return path


def distinct_copy(source, number, path):
    """The same pictures under another fingerprint, so that no work is shared."""
    path.write_bytes(source.read_bytes() + struct.pack(">I4sQ", 16, b"free", number))
    return path


def repeated(source, times, path):
    with av.open(str(path), "w") as target:
        stream = None
        for number in range(times):
            with av.open(str(source)) as container:
                original = container.streams.video[0]
                stream = stream or target.add_stream_from_template(original)
                for packet in filter(lambda packet: packet.size, container.demux(original)):
                    packet.pts += number * original.duration
                    packet.dts += number * original.duration
                    packet.stream = stream
                    target.mux(packet)
    return path
