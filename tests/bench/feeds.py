"""Seeded inputs, close enough to real data that each model's outputs mean something."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Feeds = dict[str, Array]


def from_data_set(folder: Path, role: str) -> Feeds:
    """The "input" or "output" tensors of a folder in ONNX's test-data layout, by name."""
    import onnx  # Here, to spare each timed process the import.

    protos = [onnx.load_tensor(file) for file in sorted(folder.glob(f"{role}_*.pb"))]
    return {proto.name: onnx.numpy_helper.to_array(proto) for proto in protos}


def speech() -> Feeds:
    """A vowel-like frame for Silero VAD, which answers plain noise with nearly zero."""
    rng = np.random.default_rng(0)
    rate = 16000
    seconds = np.arange(576) / rate
    voice = sum(np.sin(2 * np.pi * 140 * k * seconds) / k for k in range(1, 12))
    frame = 0.2 * voice + rng.normal(0, 0.01, seconds.shape)
    return {
        "input": frame[None].astype(np.float32),
        "state": rng.normal(0, 0.1, (2, 1, 128)).astype(np.float32),
        "sr": np.array(rate, np.int64),
    }


def decoder_start(steps: int, width: int) -> Feeds:
    # With this seed no two best logits come within 1e-3, so rounding cannot change a token.
    rng = np.random.default_rng(4)
    return {
        "steps": np.array(steps, np.int64),
        "start": np.array([1], np.int64),
        "state": rng.uniform(-1, 1, (1, width)).astype(np.float32),
    }


def page(height: int, width: int) -> Feeds:
    """Lines of seven-segment glyphs: on noise, a text detector's map is all zeros."""
    rng = np.random.default_rng([height, width])
    strokes = [np.s_[y : y + 3, 0:14] for y in (0, 11, 22)]
    strokes += [np.s_[y : y + 14, x : x + 3] for y in (0, 11) for x in (0, 11)]
    paper = np.full((height, width), 0.9)
    for top in range(12, height - 25, 56):
        for left in range(8, width - 20, 19):
            glyph = paper[top : top + 25, left : left + 14]
            for stroke in rng.choice(len(strokes), 5, replace=False):
                glyph[strokes[stroke]] = -0.9
    return {"x": (paper + rng.normal(0, 0.03, (1, 3, height, width))).astype(np.float32)}


def sentences(count: int, length: int) -> Feeds:
    """Random words from BERT's vocabulary, between [CLS] and [SEP]. All but one are padded."""
    rng = np.random.default_rng(length)
    ids = np.zeros((count, length), np.int64)
    for index, row in enumerate(ids):
        used = rng.integers(length // 2, length) if index else length
        row[:used] = 101, *rng.integers(1996, 29000, used - 2), 102
    mask = (ids != 0).astype(np.int64)
    return {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}


def pictures(count: int = 1, side: int = 224, seed: int = 0) -> Feeds:
    """Normalised images with detail at several scales, as photographs have."""
    rng = np.random.default_rng(seed)
    layers = [
        rng.normal(0, 0.5, (count, 3, side // cell, side // cell)).repeat(cell, 2).repeat(cell, 3)
        for cell in (1, 4, 16, side // 4)
    ]
    return {"input": np.sum(layers, axis=0).astype(np.float32)}


def _cache(prefix: str, layers: int, heads: int, length: int) -> Feeds:
    rng = np.random.default_rng(length)
    return {
        f"{prefix}.{layer}.{part}": rng.normal(0, 0.5, (1, heads, length, 64)).astype(np.float32)
        for layer in range(layers)
        for part in ("key", "value")
    }


def gpt2_tokens(new: int, past: int) -> Feeds:
    return {
        "input_ids": np.random.default_rng(past).integers(0, 50000, (1, new)),
        "attention_mask": np.ones((1, past + new), np.int64),
        "position_ids": np.arange(past, past + new)[None],
        **_cache("past", layers=6, heads=12, length=past),
    }


def spectrogram() -> Feeds:
    """Whisper's 30 seconds, in sounds of 80 ms."""
    sounds = np.random.default_rng(0).uniform(-1, 1, (1, 80, 375))
    return {"input_features": sounds.repeat(8, 2).astype(np.float32)}


def whisper_token(past: int) -> Feeds:
    return {
        "input_ids": np.random.default_rng(past).integers(0, 50000, (1, 1)),
        **_cache("past", layers=4, heads=6, length=past),
        **_cache("audio", layers=4, heads=6, length=1500),
    }


def phonemes(count: int) -> Feeds:
    """For a Piper voice, with its noise turned off so that every engine says the same."""
    ids = np.zeros(2 * count + 3, np.int64)  # A pad follows each symbol but the last.
    ids[::2] = 1, *np.random.default_rng(count).integers(14, 39, count), 2
    return {
        "input": ids[None],
        "input_lengths": np.array([len(ids)]),
        "scales": np.array([0, 1, 0], np.float32),
    }
