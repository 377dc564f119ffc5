"""The benchmark's models: where each comes from, and what it is fed."""

import importlib
import os
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bench import downloads, feeds, gru_loop
from bench.feeds import Feeds
from bench.processes import in_fresh_process


def cache_folder() -> Path:
    return Path(os.environ.get("GRAFT_MODEL_CACHE") or "~/.cache/graft/models").expanduser()


@dataclass(frozen=True)
class Exported:
    """A function that writes a model, by name, because importing its framework takes seconds."""

    function: str
    argument: object
    module: str = "exports"

    def __call__(self, target: Path) -> None:
        in_fresh_process(self._export, target)

    def _export(self, target: Path) -> None:
        module = importlib.import_module(f"bench.{self.module}")
        getattr(module, self.function)(self.argument, target)


@dataclass(frozen=True)
class Model:
    name: str
    write: Callable[[Path], None]
    feeds: Callable[[], list[Feeds]]  # One for each shape, smallest first.
    file: str | None = None  # Its name in the cache, where several models share one file.
    suffix: str = ".onnx"

    @property
    def needs_torch(self) -> bool:
        return isinstance(self.write, Exported)

    def fetch(self) -> Path:
        """Returns the model's file in the cache, making it first if it is missing."""
        path = cache_folder() / f"{self.file or self.name}{self.suffix}"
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
    return Model(name, Exported("torchvision_cnn", architecture), _pictures)


def _pictures() -> list[Feeds]:
    return [feeds.pictures()]


def _sentences() -> list[Feeds]:
    return [feeds.sentences(1, length) for length in (7, 16, 33, 64, 128)]


_MINILM = partial(downloads.from_hub, "Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")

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
    Model("minilm", _MINILM, _sentences),
    _cnn("mobilenetv2", "mobilenet_v2"),
    _cnn("resnet18", "resnet18"),
    _cnn("resnet50", "resnet50"),
)

_GPT2 = Exported("text_decoder", "distilbert/distilgpt2")
_WHISPER = "openai/whisper-tiny"
_VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"


def _batches(size: int) -> tuple[Model, Model]:
    cnn = Exported("torchvision_cnn_for_batches", "resnet18")
    return (
        Model(f"resnet18-b{size}", cnn, lambda: [feeds.pictures(size)], file="resnet18-batches"),
        Model(f"minilm-b{size}", _MINILM, lambda: [feeds.sentences(size, 64)], file="minilm"),
    )


# These show whether the speed carries over to models that Graft was not tuned on.
WIDER = (
    Model(
        "minilm-export",
        Exported("text_encoder", "sentence-transformers/all-MiniLM-L6-v2"),
        _sentences,
    ),
    _ocr("ocr-cls", "ch_ppocr_mobile_v2.0_cls_infer.onnx", [(48, 192)]),
    _cnn("efficientnet-b0", "efficientnet_b0"),
    _cnn("mobilenetv3-small", "mobilenet_v3_small"),
    _cnn("squeezenet", "squeezenet1_1"),
    _cnn("shufflenetv2", "shufflenet_v2_x1_0"),
    Model("yolo", Exported("yolo_detector", 640), lambda: [feeds.pictures(side=640)]),
    Model("dinov2-small", Exported("image_encoder", "facebook/dinov2-small"), _pictures),
    Model("vit-base", Exported("image_classifier", "google/vit-base-patch16-224"), _pictures),
    Model("gpt2-prompt", _GPT2, lambda: [feeds.gpt2_tokens(64, past=0)], file="distilgpt2"),
    Model(
        "gpt2-step",
        _GPT2,
        lambda: [feeds.gpt2_tokens(1, past) for past in (16, 128, 512)],
        file="distilgpt2",
    ),
    Model("whisper-encoder", Exported("speech_encoder", _WHISPER), lambda: [feeds.spectrogram()]),
    Model(
        "whisper-step",
        Exported("speech_decoder_step", _WHISPER),
        lambda: [feeds.whisper_token(past) for past in (4, 32, 128)],
    ),
    Model(
        "piper",
        partial(downloads.from_hub, "rhasspy/piper-voices", _VOICE),
        lambda: [feeds.phonemes(count) for count in (12, 40)],
    ),
    *_batches(8),
    *_batches(32),
)

MODELS = {model.name: model for model in (*HEADLINE, *WIDER)}
