"""Fetches SmolLM2 (Hugging Face, Apache-2.0) and writes it as the GGUF file that llama.cpp reads."""

import json
from pathlib import Path

import numpy as np

from lab.programs import CACHE_DIRECTORY

REPOSITORY = "HuggingFaceTB/SmolLM2-360M-Instruct"


def fetch_model_file() -> Path:
    file = CACHE_DIRECTORY / "smollm2-360m-q8.gguf"
    if not file.exists():
        CACHE_DIRECTORY.mkdir(parents=True, exist_ok=True)
        _convert_to_gguf(partial_file := file.with_suffix(".partial"))
        partial_file.rename(file)
    return file


def _convert_to_gguf(file):
    import gguf  # noqa: PLC0415
    from huggingface_hub import hf_hub_download  # noqa: PLC0415

    def download_file(name):
        return Path(hf_hub_download(REPOSITORY, name)).read_bytes()

    config = json.loads(download_file("config.json"))
    writer = gguf.GGUFWriter(file, "llama")
    for add, key in (
        (writer.add_block_count, "num_hidden_layers"),
        (writer.add_context_length, "max_position_embeddings"),
        (writer.add_embedding_length, "hidden_size"),
        (writer.add_feed_forward_length, "intermediate_size"),
        (writer.add_head_count, "num_attention_heads"),
        (writer.add_head_count_kv, "num_key_value_heads"),
        (writer.add_layer_norm_rms_eps, "rms_norm_eps"),
        (writer.add_rope_freq_base, "rope_theta"),
        (writer.add_bos_token_id, "bos_token_id"),
        (writer.add_eos_token_id, "eos_token_id"),
    ):
        add(config[key])
    _add_vocabulary(writer, json.loads(download_file("tokenizer.json")))
    writer.add_chat_template(json.loads(download_file("tokenizer_config.json"))["chat_template"])

    names, quantization = (
        gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"]),
        gguf.GGMLQuantizationType.Q8_0,
    )
    for name, weights in _iter_tensors(download_file("model.safetensors"), config):
        target = names.get_name(name.removesuffix(".weight")) + ".weight"
        if weights.ndim == 2:
            writer.add_tensor(target, gguf.quantize(weights, quantization), raw_dtype=quantization)
        else:
            writer.add_tensor(target, weights)
    for step in (writer.write_header_to_file, writer.write_kv_data_to_file, writer.write_tensors_to_file, writer.close):
        step()


def _add_vocabulary(writer, tokenizer):
    from gguf import TokenType  # noqa: PLC0415

    tokens = [text for text, _ in sorted(tokenizer["model"]["vocab"].items(), key=lambda entry: entry[1])]
    control_tokens = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_add_bos_token(False)
    writer.add_token_list(tokens)
    writer.add_token_types([TokenType.CONTROL if token in control_tokens else TokenType.NORMAL for token in tokens])
    writer.add_token_merges(
        [" ".join(merge) if isinstance(merge, list) else merge for merge in tokenizer["model"]["merges"]]
    )


def _iter_tensors(serialized, config):
    from safetensors import deserialize  # noqa: PLC0415

    width = config["hidden_size"] // config["num_attention_heads"]
    # Rotary embeddings pair the two halves of a head here, and neighbouring rows in llama.cpp.
    row_order = np.arange(width).reshape(2, -1).T.ravel()
    for name, tensor in deserialize(serialized):
        assert tensor["dtype"] == "BF16", "expected BF16, the upper 16 bits of a float32"
        weights = (np.frombuffer(tensor["data"], np.uint16).astype(np.uint32) << 16).view(np.float32)
        weights = weights.reshape(tensor["shape"])
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            weights = weights.reshape(-1, width, weights.shape[1])[:, row_order].reshape(weights.shape)
        yield name, weights
