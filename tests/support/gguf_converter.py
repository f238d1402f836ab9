"""Converts a SmolLM2 checkpoint to 8-bit GGUF. llama.cpp's own converter would need PyTorch."""

import json
from pathlib import Path

import gguf
import numpy as np

_QUANTIZATION = gguf.GGMLQuantizationType.Q8_0


def convert(checkpoint: Path, output: Path) -> None:
    config = json.loads((checkpoint / "config.json").read_bytes())
    writer = gguf.GGUFWriter(output, "llama")
    _add_architecture(writer, config)
    _add_tokenizer(writer, checkpoint)
    _add_weights(writer, config, checkpoint / "model.safetensors")
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _add_architecture(writer, config):
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def _add_tokenizer(writer, checkpoint):
    tokenizer = json.loads((checkpoint / "tokenizer.json").read_bytes())
    ids = tokenizer["model"]["vocab"]
    tokens = sorted(ids, key=ids.get)
    control = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if t in control else gguf.TokenType.NORMAL for t in tokens]
    )
    writer.add_add_bos_token(False)
    gguf.SpecialVocab(checkpoint, load_merges=True).add_to_gguf(writer)


def _add_weights(writer, config, path):
    gguf_names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, weights in _read_safetensors(path):
        if ".q_proj." in name:
            weights = _interleave_rotary_halves(weights, config["num_attention_heads"])
        elif ".k_proj." in name:
            weights = _interleave_rotary_halves(weights, config["num_key_value_heads"])
        gguf_name = gguf_names.get_name(name, try_suffixes=[".weight"])
        if weights.ndim == 1:  # llama.cpp wants the norms at full precision
            writer.add_tensor(gguf_name, weights)
        else:
            writer.add_tensor(gguf_name, gguf.quantize(weights, _QUANTIZATION), raw_dtype=_QUANTIZATION)


def _read_safetensors(path):
    """Yield each tensor's name and its values as float32."""
    with path.open("rb") as file:
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        header.pop("__metadata__", None)
        data_start = file.tell()
        for name, tensor in header.items():
            if tensor["dtype"] != "BF16":
                raise ValueError(f"{name} is {tensor['dtype']}, and only BF16 can be converted")
            start, end = tensor["data_offsets"]
            file.seek(data_start + start)
            # NumPy has no bfloat16, which is the upper half of a float32.
            upper_halves = np.frombuffer(file.read(end - start), "<u2").astype(np.uint32)
            yield name, (upper_halves << 16).view(np.float32).reshape(tensor["shape"])


def _interleave_rotary_halves(weights, heads):
    """Transformers rotates each row with the one half a head away; llama.cpp, with its neighbour."""
    by_half = weights.reshape(heads, 2, -1, weights.shape[1])
    return by_half.swapaxes(1, 2).reshape(weights.shape)
