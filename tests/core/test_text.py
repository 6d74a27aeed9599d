from hypothesis import given
from hypothesis import strategies as st

from agent_eval.core.outcomes import Usage
from agent_eval.core.text import Capture, clip, printable


@given(st.lists(st.text("abc", max_size=30)))
def test_capture_keeps_the_start_and_the_end(chunks):
    capture, whole = Capture(20), "".join(chunks)
    for chunk in chunks:
        capture.write(chunk.encode())
    gap = f"\n[... {len(whole) - 20} bytes left out ...]\n"
    assert capture.text() == (whole if len(whole) <= 20 else whole[:10] + gap + whole[-10:])


def test_escape_sequences_are_shown_not_obeyed():
    assert printable("a\x1b[2Jb\r\né\tc\rd") == "a\\x1b[2Jb\né\tc\\rd"


def test_a_total_with_an_unknown_part_is_unknown():
    total = Usage.total([Usage(input_tokens=1, output_tokens=2), Usage(input_tokens=3)])
    assert total == Usage(input_tokens=4)


@given(st.text(max_size=120))
def test_clipping_never_makes_a_text_longer(text):
    assert len(clip(text, 10)) <= min(len(text), 45)
