"""Real models, checked and timed in Graft, ONNX Runtime and OpenVINO."""
