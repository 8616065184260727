"""SmolLM2's published weights as a GGUF file, for hub mirrors that serve no ready-made one."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Quantization
from numpy.typing import NDArray

SOURCE_FILES = ("config.json", "tokenizer.json", "model.safetensors")
_ARCHITECTURE = gguf.MODEL_ARCH.LLAMA


def convert(source: Path, target: Path) -> None:
    config = json.loads((source / "config.json").read_bytes())
    writer = gguf.GGUFWriter(target, gguf.MODEL_ARCH_NAMES[_ARCHITECTURE])
    _add_shape(writer, config)
    _add_tokenizer(writer, config, json.loads((source / "tokenizer.json").read_bytes()))
    _add_weights(writer, config, source / "model.safetensors")
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _add_shape(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])


def _add_tokenizer(writer: gguf.GGUFWriter, config: dict[str, Any], tokenizer: dict[str, Any]) -> None:
    ids, merges = tokenizer["model"]["vocab"], tokenizer["model"]["merges"]
    special = {token["id"] for token in tokenizer["added_tokens"] if token["special"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(ids, key=ids.get))
    writer.add_token_types([gguf.TokenType.CONTROL if i in special else gguf.TokenType.NORMAL for i in range(len(ids))])
    writer.add_token_merges([merge if isinstance(merge, str) else " ".join(merge) for merge in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)


def _add_weights(writer: gguf.GGUFWriter, config: dict[str, Any], weights: Path) -> None:
    names = gguf.get_tensor_name_map(_ARCHITECTURE, config["num_hidden_layers"])
    rotary_heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    # Four bits a weight make the large model fast enough for a laptop, and would ruin the small ones.
    matrices = Quantization.Q4_0 if weights.stat().st_size > 1e9 else Quantization.Q8_0
    for name, stored in _read_bfloat16(weights):
        tensor = stored
        if heads := rotary_heads.get(name.split(".")[-2]):
            # Transformers keeps each head's rotary pairs in two halves; llama.cpp interleaves them.
            tensor = stored.reshape(heads, 2, -1, stored.shape[1]).swapaxes(1, 2).reshape(stored.shape)
        kind = Quantization.F32 if tensor.ndim == 1 else Quantization.Q8_0 if "embed" in name else matrices
        writer.add_tensor(names.get_name(name, (".weight",)) or name, gguf.quantize(tensor, kind), raw_dtype=kind)


def _read_bfloat16(path: Path) -> Iterator[tuple[str, NDArray[np.float32]]]:
    """One tensor at a time. The safetensors library cannot hand bfloat16 to numpy, which has no such type."""
    raw = np.memmap(path, np.uint8, "r")
    start = 8 + int(raw[:8].view("<u8")[0])
    for name, entry in json.loads(bytes(raw[8:start])).items():
        if name != "__metadata__":
            first, end = entry["data_offsets"]
            halves = raw[start + first : start + end].view("<u2")
            yield name, (halves.astype(np.uint32) << 16).view(np.float32).reshape(entry["shape"])
