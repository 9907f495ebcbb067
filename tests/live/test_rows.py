import numpy as np
import pytest

from latentmotion.errors import DataWarning, InputError
from latentmotion.live.rows import RowReader
from latentmotion.live.sequencing import Counts
from latentmotion.motion.recording import Recording

LIKE = Recording(np.empty((0, 2)), ["knee", "left hip"], "deg")


def frames(text, like=LIKE, counts=None):
    return list(RowReader(text.splitlines(keepends=True), like).frames(counts or Counts()))


@pytest.mark.parametrize(
    "text",
    [
        "1.5,2\n3,\n",
        "1.5, 2\r\n3, nan\r\n",
        "# a comment\n\n 1.5   2\n3 NaN",
        "1,5 2\n3 nan\n",
        "1,5;2\n3;\n",
        "1.5\t2\n3\t\n",
        "1.5,2,\n3,,\n",
        "knee,left hip,\n1.5,2,\n3,,\n",
        "# left hip,knee\n2,1.5\n,3\n",
        "# today: knee,left hip\n1.5,2\n3,\n",
        'frame,"Left Hip",other,KNEE (deg)\n0,2,x,1.5\n1,,y,3\n',
    ],
)
def test_any_spelling_gives_the_same_frames(text):
    np.testing.assert_array_equal([frame.values for frame in frames(text)], [[1.5, 2], [3, np.nan]])


def test_a_header_gives_times_and_units():
    text = "time_ms,knee (rad),left hip\n20,1,2\n"
    assert RowReader(text.splitlines(), LIKE).like.units == ("rad", "deg")
    for like in (LIKE, Recording(LIKE.values)):
        assert [(frame.time, frame.values.tolist()) for frame in frames(text, like)] == [(0.02, [1, 2])]


@pytest.mark.parametrize(("first", "step", "seconds"), [(5, 0.5, 0.5), (1.7e12, 20, 0.02), (0, 10, None)])
def test_stamps_without_a_unit_count_as_they_do_in_a_file(first, step, seconds):
    *_, before, last = frames("time,knee,left hip\n" + "".join(f"{first + i * step},1,2\n" for i in range(3)))
    assert (last.time and last.time - before.time) == pytest.approx(seconds, abs=1e-6)


def test_bad_rows_are_named_and_survived():
    counts = Counts()
    with pytest.warns(DataWarning) as said:
        assert len(frames("1,2\n1,x\n1\n1,inf\n3,4\n", counts=counts)) == 2
    assert counts.malformed == 3 and "line 2: 'x' is not a number" in str(said[0].message)


@pytest.mark.parametrize(
    ("text", "message"),
    [("1,2,3\n", "line 1: the row has 3 cells"), ("knee,hip\n", "lacks channel 'left hip'"), ("", "no rows")],
)
def test_input_that_is_not_the_models_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        frames(text)
