"""Frozen, pretrained encoders for tiles and sentences, loaded by name or from a folder."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
import transformers

from model.core.folding import streamline

# Cold cloud tops are white and warm sea is black, as in the pictures that forecasters read.
WHITE_K = 180.0
BLACK_K = 310.0


class EncoderError(Exception):
    """An encoder cannot be loaded whole."""


@contextmanager
def _loading() -> Iterator[None]:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        yield
    except Exception as error:
        # The hub, the weights' formats and transformers each have errors of their own.
        raise EncoderError(str(error).strip().split("\n")[0].rstrip(".") or type(error).__name__) from error


class Encoder:
    batch_size: int
    main_input: str

    def __init__(self, name: str, device: torch.device) -> None:
        with _loading():
            network, report = transformers.AutoModel.from_pretrained(
                name, dtype=torch.float32, output_loading_info=True, trust_remote_code=False
            )
        if network.main_input_name != self.main_input:
            raise EncoderError(f"it takes {network.main_input_name}, not {self.main_input}")
        # transformers fills in what a checkpoint lacks with random numbers.
        if lacking := [key for key in report["missing_keys"] if self._is_used(key)]:
            raise EncoderError(f"its checkpoint lacks {len(lacking)} weights, such as {min(lacking)}")
        self.device = device
        self.network = network.eval().requires_grad_(False).to(device)
        self.fingerprint = self._fingerprint()

    def _is_used(self, weight_name: str) -> bool:
        return not weight_name.endswith("num_batches_tracked")

    def _fingerprint(self) -> str:
        """The same for the same weights, under whatever name."""
        digest = hashlib.sha256()
        for name, weights in sorted(self.network.state_dict().items()):
            if self._is_used(name):
                digest.update(weights.cpu().contiguous().numpy().tobytes())
        return digest.hexdigest()[:16]

    def encode(self, items: Sequence[Any]) -> np.ndarray:
        raise NotImplementedError


class ImageEncoder(Encoder):
    main_input = "pixel_values"

    def __init__(self, name: str, device: torch.device) -> None:
        super().__init__(name, device)
        with _loading():
            processor = transformers.AutoImageProcessor.from_pretrained(name, trust_remote_code=False)
        self.mean = torch.tensor(processor.image_mean, device=device).view(1, -1, 1, 1)
        self.deviation = torch.tensor(processor.image_std, device=device).view(1, -1, 1, 1)
        # On a CPU, a larger batch spills out of the cache.
        self.batch_size = 128 if device.type == "cuda" else 2
        streamline(self.network)

    @torch.inference_mode()
    def encode(self, items: Sequence[np.ndarray]) -> np.ndarray:
        """Pooled features of tiles in kelvin, south row first. A missing pixel takes its tile's mean."""
        kelvin = torch.from_numpy(np.stack(items)).to(self.device).flip(1)[:, None]
        kelvin = torch.where(kelvin.isnan(), kelvin.nanmean(dim=(2, 3), keepdim=True), kelvin)
        brightness = ((BLACK_K - kelvin) / (BLACK_K - WHITE_K)).clamp(0, 1)
        pixels = ((brightness - self.mean) / self.deviation).contiguous(memory_format=torch.channels_last)
        return self.network(pixel_values=pixels).pooler_output.flatten(1).cpu().numpy()


class TextEncoder(Encoder):
    batch_size = 64
    main_input = "input_ids"

    def __init__(self, name: str, device: torch.device) -> None:
        super().__init__(name, device)
        with _loading():
            self.tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        # Without its files, a tokenizer still loads, and reads every word as unknown.
        if len(self.tokenizer) <= len(self.tokenizer.all_special_ids):
            raise EncoderError("it has no vocabulary")

    def _is_used(self, weight_name: str) -> bool:
        return not weight_name.startswith("pooler.")

    @torch.inference_mode()
    def encode(self, items: Sequence[str]) -> np.ndarray:
        """The mean of each sentence's token features."""
        tokens = self.tokenizer(list(items), padding=True, truncation=True, max_length=128, return_tensors="pt")
        tokens = tokens.to(self.device)
        is_token = tokens["attention_mask"][..., None]
        return ((self.network(**tokens).last_hidden_state * is_token).sum(1) / is_token.sum(1)).cpu().numpy()
