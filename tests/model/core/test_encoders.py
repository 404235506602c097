import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from model.core.encoders import EncoderError, ImageEncoder, TextEncoder
from tests.benchmarks.imagery import calibrated_mobilenet, plain_pixels
from tests.helpers import IMAGE_ENCODER, TEXT_ENCODER

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def text():
    return TextEncoder(TEXT_ENCODER, CPU)


def test_a_tile_is_encoded_north_up_cold_white_and_at_full_size():
    encoder = ImageEncoder(IMAGE_ENCODER, CPU)
    kelvin = np.full((256, 256), 310, np.float32)
    kelvin[:100] = 180
    picture = np.zeros((256, 256, 3), np.uint8)
    picture[156:] = 255
    pixels = transformers.AutoImageProcessor.from_pretrained(IMAGE_ENCODER)(
        picture, do_resize=False, return_tensors="pt"
    )
    with torch.no_grad():
        expected = transformers.AutoModel.from_pretrained(IMAGE_ENCODER)(**pixels).pooler_output.flatten()
    holed = kelvin.copy()
    holed[:9] = np.nan
    features = encoder.encode([kelvin, holed])
    np.testing.assert_allclose(features[0], expected, atol=1e-3)
    assert np.isfinite(features).all()
    assert not encoder.network.training and not any(w.requires_grad for w in encoder.network.parameters())


def test_the_papers_image_architecture_loads_from_a_folder_and_folding_changes_no_feature(tmp_path):
    tiles_k = list(np.random.default_rng(0).uniform(190, 300, (3, 256, 256)).astype(np.float32))
    with torch.no_grad():
        expected = calibrated_mobilenet(tmp_path, tiles_k)(plain_pixels(tiles_k)).pooler_output.numpy()
    assert expected.shape == (3, 1280) and expected.std(axis=0).mean() > 0.01
    encoder = ImageEncoder(str(tmp_path), CPU)
    np.testing.assert_allclose(encoder.encode(tiles_k), expected, atol=1e-3)
    # If transformers renamed the parts of its blocks, folding would silently do nothing.
    layers = list(encoder.network.modules())
    assert not any(isinstance(layer, torch.nn.BatchNorm2d) for layer in layers)
    assert any(isinstance(layer, torch.nn.Conv2d) and layer.padding == (1, 1) for layer in layers)


def test_padding_does_not_change_a_sentences_features(text):
    alone, with_longer = text.encode(["TC Yagi"]), text.encode(["TC Yagi", "TC Yagi is 50 km away from the waypoint."])
    np.testing.assert_allclose(alone[0], with_longer[0], atol=1e-5)
    assert not np.allclose(*with_longer, atol=0.01)


def test_an_incomplete_folder_is_an_error_never_random_weights(text, tmp_path):
    text.network.save_pretrained(tmp_path)
    with pytest.raises(EncoderError):
        TextEncoder(str(tmp_path), CPU)
    text.tokenizer.save_pretrained(tmp_path)
    assert TextEncoder(str(tmp_path), CPU).fingerprint == text.fingerprint
    with pytest.raises(EncoderError, match="takes input_ids"):
        ImageEncoder(str(tmp_path), CPU)
    weights = {name: each.clone() for name, each in load_file(tmp_path / "model.safetensors").items()}
    save_file({name: each for name, each in weights.items() if "layer.1." not in name}, tmp_path / "model.safetensors")
    with pytest.raises(EncoderError, match="lacks 16 weights"):
        TextEncoder(str(tmp_path), CPU)
