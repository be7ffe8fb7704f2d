import subprocess

import numpy as np

from edgetwin import wire
from tests.models import image_of, needs, summer


def hostile_stream(rng, frames):
    """Noise, overlong frames, and well-formed frames with hostile arguments."""
    edges = [0, 1, 4, 255, 256, 257, 1200, 1204, 0xFFFF, 0x7FFFFFFF, 0xFFFFFFFC, 0xFFFFFFFF]
    pieces = []
    for sequence in range(frames):
        edge = int(rng.choice(edges)).to_bytes(4, "little")
        tail = rng.bytes(int(rng.choice([0, 0, 1, 8, 252, 256, 257, 700])))
        rows = int(rng.choice([0, 1, 2, 22, 0xFFFF])).to_bytes(2, "little")
        body = [b"", b"\0", b"\1", edge, edge + tail, rows + edge + tail, rows, tail][
            rng.integers(8)
        ]
        frame = wire.encode(wire.Frame(int(rng.integers(9)), sequence % 65536, body))
        pieces.append(
            [frame, frame, frame, frame[: rng.integers(len(frame))], tail][rng.integers(5)]
        )
    return b"".join(pieces)


@needs("gcc")
def test_the_frame_parser_survives_hostile_bytes_under_sanitizers(tmp_path):
    for width in (2, 300):
        _, sources, _ = image_of(summer(width), "host")
        files = {**sources.library["ukf"], **sources.harness, **sources.port}
        for name, text in files.items():
            (tmp_path / name).write_text(text)
        flags = ["-O1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
        units = [name for name in files if name.endswith(".c")]
        subprocess.run(["gcc", *flags, *units, "-o", "harness"], cwd=tmp_path, check=True)
        last = wire.encode(wire.Frame(wire.Command.HELLO, 12345))
        stream = hostile_stream(np.random.default_rng(width), 30_000) + last
        done = subprocess.run([tmp_path / "harness"], input=stream, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
        replies = [wire.decode(piece) for piece in done.stdout.split(b"\0") if piece]
        assert {reply.code for reply in replies} >= {wire.Status.DAMAGED, wire.Status.REFUSED}
        assert (replies[-1].code, replies[-1].sequence) == (wire.Status.OK, 12345)
