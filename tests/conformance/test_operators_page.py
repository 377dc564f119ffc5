"""docs/operators.md says what the plugins define."""

from conformance import operators_page


def test_the_page_is_current():
    assert operators_page.PAGE.read_text() == operators_page.current_page(), "run ./dev operators"


def test_only_image_decoding_and_gradients_are_missing():
    known = {*operators_page.registered_ops(), *operators_page.TRANSLATED}
    missing = operators_page.standard_ops().keys() - known
    assert missing == {"ImageDecoder", "ai.onnx.preview.training.Gradient"}
