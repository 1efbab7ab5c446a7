import tracemalloc

import av
import numpy as np
import pytest

from fewframes.errors import VideoError
from fewframes.video.library import Library
from fewframes.video.shots import Shots
from fewframes.video.video import Video
from tests.support import clips, kinds
from tests.support.kinds import COUNT

NOT_FOR_BROWSERS = {
    "b-frames.avi": {"codec": "mpeg4", "options": {"bf": "2"}},
    "stream.ts": {},
    "few-timestamps.mpg": {},
}


def stamps(video):
    return [clips.read_stamp(picture) for picture in video.pictures(range(len(video)))]


def assert_exact(video, numbers):
    count = len(numbers)
    order = [*range(count), *np.random.default_rng(0).permutation(count), 7, 7, count - 1]
    assert len(video) == count
    assert [clips.read_stamp(picture) for picture in video.pictures(order)] == [numbers[frame] for frame in order]
    assert [video.frame_at(time) for time in video.timestamps] == list(range(count))


@pytest.fixture
def plain(tmp_path):
    return kinds.clip_of("pal.mp4", tmp_path)


@pytest.mark.parametrize("kind", kinds.KINDS)
def test_every_frame_is_reached_exactly_in_any_order_and_as_displayed(tmp_path, kind):
    video, numbers = Video.open(kinds.clip_of(kind, tmp_path)), kinds.numbers_in(kind)
    assert_exact(video, numbers)
    assert 1 < len(video.keyframes) < 8
    for frame in (0, len(video) - 1):
        picture = video.picture(frame)
        assert picture.shape[1::-1] == kinds.size_of(kind)
        assert np.allclose(kinds.find_patch(picture), kinds.patch_at(numbers[frame]), atol=0.02)


@pytest.mark.parametrize("name", NOT_FOR_BROWSERS)
def test_frames_are_counted_where_the_container_cannot_seek(tmp_path, name):
    video = Video.open(clips.encode(tmp_path / name, clips.numbered(COUNT), **NOT_FOR_BROWSERS[name]))
    assert_exact(video, range(COUNT))
    assert video.rate == pytest.approx(25, abs=0.6)


def test_a_recording_may_start_inside_a_group_and_its_clock_and_size_may_start_anew(tmp_path, plain):
    first = clips.remux(plain, tmp_path / "first.ts", lambda index, packet: packet if index >= 5 else None)
    second = clips.encode(tmp_path / "second.ts", clips.numbered(70, (320, 180))[COUNT:])
    (tmp_path / "joined.ts").write_bytes(first.read_bytes() + second.read_bytes())
    video = Video.open(tmp_path / "joined.ts")
    assert_exact(video, range(12, 70))
    assert video.rate == pytest.approx(25)


def test_a_clip_may_start_inside_a_group(tmp_path, plain):
    path = clips.remux(plain, tmp_path / "cut.mkv", lambda index, packet: packet if index >= 5 else None)
    assert_exact(Video.open(path), range(12, COUNT))


def test_two_pictures_at_one_time_are_one_frame(tmp_path, plain):
    def repeat(index, packet):
        if index == 20:
            packet.pts = packet.dts = packet.pts - packet.duration
        return packet

    assert_exact(Video.open(clips.remux(plain, tmp_path / "twice.mkv", repeat)), [*range(20), *range(21, COUNT)])


def test_a_damaged_frame_costs_no_more_than_its_group(tmp_path, plain):
    def spoil(index, packet):
        if index == 20:
            packet.update(b"\xff" * packet.size)
        return packet

    shown = stamps(Video.open(clips.remux(plain, tmp_path / "spoilt.mp4", spoil)))
    assert (shown[:12], shown[24:]) == (list(range(12)), list(range(24, COUNT)))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("index-last.mp4", {}),
        ("index-first.mp4", {"movflags": "faststart"}),
        ("fragmented.mp4", {"movflags": "frag_keyframe+empty_moov"}),
        ("clip.mkv", {}),
    ],
)
def test_a_file_that_is_cut_short_is_refused(tmp_path, plain, name, options):
    path = clips.remux(plain, tmp_path / name, options=options)
    with av.open(str(path)) as container:
        end = [packet.pos for packet in container.demux(video=0)][40] + 9
    path.write_bytes(path.read_bytes()[:end])
    with pytest.raises(VideoError, match="cut short"):
        Video.open(path)


def test_a_live_recording_has_no_size_to_fall_short_of(tmp_path, plain):
    assert len(Video.open(clips.remux(plain, tmp_path / "live.mkv", options={"live": "1"}))) == COUNT


@pytest.mark.parametrize(("name", "codec"), [("a.wav", "pcm_s16le"), ("a.mp3", "mp3"), ("a.m4a", "aac")])
def test_sound_is_told_from_video(tmp_path, name, codec):
    with av.open(str(tmp_path / name), "w") as container:
        clips.add_silence(container, codec)
    with pytest.raises(VideoError, match="only sound"):
        Video.open((tmp_path / name).rename(tmp_path / "download"))


def test_other_files_are_refused_with_the_cause(tmp_path, plain):
    causes = {
        b"": "empty",
        b"\n<!DOCTYPE html><html></html>": "a web page",
        f"ffconcat version 1.0\nfile '{plain.name}'\n".encode(): "not a video",
        plain.read_bytes().replace(b"avc1", b"none"): "cannot be decoded",
    }
    for content, cause in causes.items():
        (tmp_path / "file.mp4").write_bytes(content)
        with pytest.raises(VideoError, match=cause):
            Library(tmp_path).index(tmp_path / "file.mp4")
    with pytest.raises(VideoError, match="no file"):
        Library(tmp_path).index(tmp_path / "absent.mp4")


def test_cuts_split_a_video_and_the_index_is_remembered(tmp_path):
    pictures = [np.roll(clips.backdrop(seed), shift, axis=1) for seed in (1, 2, 3) for shift in range(20)]
    path = clips.encode(tmp_path / "edited.mp4", pictures)
    assert Library(tmp_path).index(path).shots.pieces == [range(20), range(20, 40), range(40, 60)]
    again = Library(tmp_path).index(path)
    assert (again.shots.piece_of(20), again.video.rate) == (range(20, 40), 25)
    for record in (tmp_path / "indexes").iterdir():
        record.write_bytes(b"damaged")
    assert Library(tmp_path).index(path).shots.cuts.tolist() == [20, 40]


def test_memory_does_not_hold_the_pictures(tmp_path):
    peaks = []
    for count in (50, 500):
        video = Video.open(clips.encode(tmp_path / f"{count}.mp4", clips.numbered(count)))
        tracemalloc.start()
        Shots.scan(video)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] - peaks[0] < 450 * 1000  # A picture has 57,600 bytes.
