"""`track_objects` follows planted objects that move, divide, merge and vanish."""

import dask.array as da
import numpy as np
import pytest
from object_scenes import ball

from pixelsieve import InputError, track_objects

# For each frame, the discs as (track, centre, radius). 1 moves, 2 divides, and 3 vanishes.
STORY = [
    [(1, (10, 12), 7), (2, (32, 40), 9), (3, (50, 10), 5)],
    [(1, (10, 16), 7), (2, (32, 40), 10)],
    [(1, (11, 20), 7), (4, (32, 33), 6), (5, (32, 47), 6), (6, (50, 10), 5)],
    [(1, (12, 24), 7), (4, (32, 30), 6), (5, (32, 50), 6), (6, (50, 10), 5)],
]


@pytest.mark.parametrize("shape", [(60, 64), (22, 60, 64)])
def test_ids_last_and_daughters_name_their_mother(shape, small_blocks):
    tracks = np.array([sum(i * ball(shape, *disc) for i, *disc in frame) for frame in STORY])
    rng = np.random.default_rng(0)
    shuffled = np.array([np.append(0, rng.permutation(6) + 70_000)[frame] for frame in tracks])
    axes = "T" + "ZYX"[-len(shape) :]
    found, divisions = track_objects(da.from_array(shuffled), axes=axes, return_divisions=True)
    pairs = np.unique(np.stack([tracks.ravel(), found.ravel()]), axis=1)
    names = dict(pairs.T.tolist())
    assert sorted(pairs[1]) == sorted(names) == list(range(7))
    assert divisions == {names[4]: names[2], names[5]: names[2]}


def test_a_grazing_newcomer_is_no_daughter_and_a_merger_keeps_the_larger_id():
    frames = np.zeros((4, 1, 20), int)
    frames[0, 0, :8] = 1
    frames[1, 0] = [1] * 7 + [2] * 5 + [0] * 8
    frames[2, 0, :12] = 5
    found, divisions = track_objects(frames, axes="TYX", return_divisions=True)
    assert found[:, 0, [0, 10]].tolist() == [[1, 0], [1, 2], [1, 1], [0, 0]]
    assert not divisions


def test_objects_without_time_are_refused():
    with pytest.raises(InputError, match="no time"):
        track_objects(np.ones((3, 4, 5), int))


def test_tracks_are_not_written_over_their_objects():
    objects = np.ones((3, 4, 5), np.uint32)
    with pytest.raises(InputError, match="Give another"):
        track_objects(objects, axes="TYX", out=objects)
