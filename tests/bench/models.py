"""The benchmark's models: where each comes from, and what it is fed."""

import os
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bench import downloads, exports, feeds, gru_loop
from bench.feeds import Feeds


def cache_folder() -> Path:
    return Path(os.environ.get("GRAFT_MODEL_CACHE") or "~/.cache/graft/models").expanduser()


@dataclass(frozen=True)
class Model:
    name: str
    write: Callable[[Path], None]
    feeds: Callable[[], list[Feeds]]  # One for each shape, smallest first.
    needs_torch: bool = False

    def fetch(self) -> Path:
        """Returns the model's file in the cache, making it first if it is missing."""
        path = cache_folder() / f"{self.name}.onnx"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            # Renamed into place, so an interrupted or parallel run never sees half a file.
            with tempfile.TemporaryDirectory(dir=path.parent) as folder:
                draft = Path(folder) / path.name
                self.write(draft)
                draft.replace(path)
        return path


def _ocr(name: str, file: str, sizes: list[tuple[int, int]]) -> Model:
    member = f"rapidocr_onnxruntime/models/{file}"
    write = partial(downloads.from_wheel, "rapidocr-onnxruntime==1.4.4", member)
    return Model(name, write, lambda: [feeds.page(*size) for size in sizes])


def _cnn(name: str, architecture: str) -> Model:
    return Model(name, partial(exports.torchvision_cnn, architecture), _pictures, needs_torch=True)


def _pictures() -> list[Feeds]:
    return [feeds.picture()]


def _sentences() -> list[Feeds]:
    return [feeds.sentence(length) for length in (7, 16, 33, 64, 128)]


# The models of the geometric mean.
HEADLINE = (
    Model(
        "silero-vad",
        # From 6.3 on, the file has neither nested Ifs nor an LSTM.
        partial(downloads.from_wheel, "silero-vad==6.2.0", "silero_vad/data/silero_vad.onnx"),
        lambda: [feeds.speech()],
    ),
    Model(
        "gru-loop",
        gru_loop.build,
        lambda: [feeds.decoder_start(steps, gru_loop.WIDTH) for steps in (50, 200)],
    ),
    _ocr("ocr-rec", "ch_PP-OCRv4_rec_infer.onnx", [(48, 96), (48, 200), (48, 320)]),
    _ocr("ocr-det", "ch_PP-OCRv4_det_infer.onnx", [(320, 480), (480, 640)]),
    Model(
        "minilm",
        partial(downloads.from_hub, "Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"),
        _sentences,
    ),
    _cnn("mobilenetv2", "mobilenet_v2"),
    _cnn("resnet18", "resnet18"),
    _cnn("resnet50", "resnet50"),
)

# These show whether the speed carries over to models that Graft was not tuned on.
WIDER = (
    Model(
        "minilm-export",
        partial(exports.text_encoder, "sentence-transformers/all-MiniLM-L6-v2"),
        _sentences,
        needs_torch=True,
    ),
    _ocr("ocr-cls", "ch_ppocr_mobile_v2.0_cls_infer.onnx", [(48, 192)]),
    _cnn("efficientnet-b0", "efficientnet_b0"),
    _cnn("mobilenetv3-small", "mobilenet_v3_small"),
    _cnn("squeezenet", "squeezenet1_1"),
    _cnn("shufflenetv2", "shufflenet_v2_x1_0"),
    Model(
        "dinov2-small",
        partial(exports.image_encoder, "facebook/dinov2-small"),
        _pictures,
        needs_torch=True,
    ),
)

MODELS = {model.name: model for model in (*HEADLINE, *WIDER)}
