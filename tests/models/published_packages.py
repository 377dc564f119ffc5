"""Runs a published package on the files in a folder, with ENGINE as its `onnxruntime`.

usage: published_packages.py ENGINE PACKAGE FOLDER
The last line of its output is JSON: the package's `answers`, and the `scores` behind them.
"""

import importlib
import json
import sys
from pathlib import Path


def silero_vad(files):
    import silero_vad as vad
    import torch
    from scipy import signal
    from scipy.io import wavfile

    answers, scores = [], []
    for file in files:
        recorded_rate, samples = wavfile.read(file)
        for rate, opset in [(16000, 16), (8000, 16), (16000, 15)]:
            audio = torch.tensor(signal.resample_poly(samples / 2**15, rate, recorded_rate)).float()
            model = vad.load_silero_vad(onnx=True, opset_version=opset)
            answers.append(vad.get_speech_timestamps(audio, model, sampling_rate=rate))
            scores += (
                model.audio_forward(torch.stack([audio, audio.flip(0)]), rate).ravel().tolist()
            )
        whole = vad.load_silero_vad(sequence=True)
        answers.append(vad.get_speech_timestamps_sequence(audio, whole))
    return answers, scores


def rapidocr(files):
    from rapidocr import RapidOCR

    results = list(map(RapidOCR(), files))
    answers = [{"lines": result.txts, "boxes": result.boxes.tolist()} for result in results]
    return answers, [float(score) for result in results for score in result.scores]


def magika(files):
    from magika import Magika

    results = Magika().identify_paths(files)
    return [result.output.label for result in results], [result.score for result in results]


def stay_offline(event, _):
    if event in ("socket.connect", "socket.getaddrinfo"):
        raise RuntimeError("the package tried to use the network")


if __name__ == "__main__":
    engine, package, folder = sys.argv[1:]
    sys.addaudithook(stay_offline)
    sys.modules["onnxruntime"] = importlib.import_module(engine)
    answers, scores = globals()[package](sorted(Path(folder).iterdir()))
    assert ("onnxruntime.capi" in sys.modules) == (engine == "onnxruntime")
    print(json.dumps({"answers": answers, "scores": scores}))
