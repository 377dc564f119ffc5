"""Seeded inputs, close enough to real data that each model's outputs mean something."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Feeds = dict[str, Array]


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


def sentence(length: int) -> Feeds:
    """Random words from BERT's vocabulary, between [CLS] and [SEP]."""
    words = np.random.default_rng(length).integers(1996, 29000, length - 2)
    ids = np.array([[101, *words, 102]], np.int64)
    return {
        "input_ids": ids,
        "attention_mask": np.ones_like(ids),
        "token_type_ids": np.zeros_like(ids),
    }


def picture(seed: int = 0) -> Feeds:
    """A normalised 224x224 image with detail at several scales, as a photograph has."""
    rng = np.random.default_rng(seed)
    layers = [
        rng.normal(0, 0.5, (1, 3, 224 // cell, 224 // cell)).repeat(cell, 2).repeat(cell, 3)
        for cell in (1, 4, 16, 56)
    ]
    return {"input": np.sum(layers, axis=0).astype(np.float32)}
