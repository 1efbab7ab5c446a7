"""Real encoded clips with known contents."""

from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

from fewframes.boxes import Boxes

CODE_BITS = 10
CLASSES = ["widget", "gadget"]


def encode(path, pictures, rate=25, pts=None, codec="libx264", pix_fmt="yuv420p", options=None, prepare=None):
    """`pts` is in milliseconds."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, Fraction(rate), options or {"crf": "16", "g": "12"})
        stream.codec_context.height, stream.codec_context.width, _ = pictures[0].shape
        stream.codec_context.pix_fmt = pix_fmt
        if pts is not None:
            stream.codec_context.time_base = Fraction(1, 1000)
        if prepare:
            prepare(stream)
        for index, picture in enumerate(pictures):
            frame = av.VideoFrame.from_ndarray(picture, "rgb24")
            if pts is not None:
                frame.pts, frame.time_base = int(pts[index]), Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return Path(path)


def remux(source, path, change=lambda _, packet: packet, options=None, sound=None):
    """`change` takes each packet's index and the packet, and may drop it. `sound` is a codec for 2 s of silence."""
    with av.open(str(source)) as original, av.open(str(path), "w", options=options or {}) as copy:
        stream = copy.add_stream_from_template(original.streams.video[0], opaque=True)
        if sound:
            add_silence(copy, sound)
        for index, packet in enumerate(original.demux(video=0)):
            if packet.size and (packet := change(index, packet)) is not None:
                packet.stream = stream
                copy.mux(packet)
    return Path(path)


def add_silence(container, codec):
    stream = container.add_stream(codec, 48_000, layout="mono")
    silence = av.AudioFrame.from_ndarray(np.zeros((1, 96_000), np.float32), "fltp", "mono")
    silence.sample_rate, silence.pts = 48_000, 0
    container.mux([*stream.encode(silence), *stream.encode()])


def stamp(picture, number):
    """Burn a number into the top tenth of a picture, in binary."""
    height, width, _ = picture.shape
    for bit in range(CODE_BITS):
        picture[: height // 10, bit * width // CODE_BITS : (bit + 1) * width // CODE_BITS] = 255 * (number >> bit & 1)
    return picture


def read_stamp(picture):
    height, width = picture.shape[:2]
    cells = [picture[height // 20, round((bit + 0.5) * width / CODE_BITS), :3].mean() for bit in range(CODE_BITS)]
    return sum(int(cell > 128) << bit for bit, cell in enumerate(cells))


def numbered(count, size=(160, 120)):
    return [stamp(np.full((size[1], size[0], 3), 90, np.uint8), number) for number in range(count)]


def backdrop(seed, size=(320, 240)):
    random = np.random.default_rng(seed)
    colours = random.integers(60, 170, 3) + random.integers(-35, 35, (9, 12, 3))
    return cv2.resize(colours.astype(np.uint8), size, interpolation=cv2.INTER_CUBIC)


@dataclass
class Scene:
    """Things that no pretrained detector knows, moving about. truth: (frames, objects, 4) as fractions."""

    path: Path
    truth: np.ndarray
    class_ids: list

    def boxes(self, frame, class_count=2):
        return Boxes.certain(self.truth[frame], self.class_ids, class_count)

    def mot_rows(self, frames, identities=True):
        rows = []
        for frame in frames:
            for index, (xyxy, class_id) in enumerate(zip(self.truth[frame], self.class_ids, strict=True)):
                left, top, right, bottom = xyxy * [320, 240, 320, 240]
                box = f"{left:.1f},{top:.1f},{right - left:.1f},{bottom - top:.1f}"
                rows.append(f"{frame + 1},{index + 1 if identities else -1},{box},1,{class_id + 1},1\n")
        return "".join(rows)

    def as_dataset(self, folder, classes=CLASSES):
        folder.mkdir()
        (folder / "video.mp4").write_bytes(self.path.read_bytes())
        (folder / "gt.txt").write_text(self.mot_rows(range(len(self.truth))))
        (folder / "labels.txt").write_text("\n".join(classes))
        return folder


def scene(path, count=60, seed=0, rate=25, class_ids=(0, 1)):
    random, ground = np.random.default_rng(seed), backdrop(seed)
    phases = random.uniform(0, 6, (len(class_ids), 2))
    truth, pictures = np.zeros((count, len(class_ids), 4)), []
    for frame in range(count):
        picture = ground.copy()
        for index, class_id in enumerate(class_ids):
            x = round(160 + 115 * np.sin(frame / 22 + phases[index, 0]))
            y = round(30 + 200 * (index + 0.5) / len(class_ids) + 14 * np.sin(frame / 9 + phases[index, 1]))
            if class_id:
                cv2.circle(picture, (x, y), 20, (250, 220, 20), -1)
                cv2.circle(picture, (x, y), 8, (20, 20, 160), -1)
            else:
                cv2.rectangle(picture, (x - 20, y - 20), (x + 20, y + 20), (220, 30, 30), -1)
                cv2.line(picture, (x - 16, y - 16), (x + 16, y + 16), (255, 255, 255), 4)
            truth[frame, index] = np.array([x - 20, y - 20, x + 21, y + 21]) / [320, 240, 320, 240]
        pictures.append(stamp(picture, frame))
    return Scene(encode(path, pictures, rate), truth, list(class_ids))
