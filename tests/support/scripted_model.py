"""Writes tiny GGUF models whose replies are known in advance.

The layers add nothing, so the next token depends on the last one alone: each piece of the script leads to the
next, and any other token to the first. Bytes are tokens 0 to 255, so a prompt has a token for each byte.
"""

from collections.abc import Callable, Sequence
from pathlib import Path

import gguf
import numpy as np

WIDTH = 32
CONTROLS = ["<|im_start|>", "<|im_end|>"]
FIRST_PIECE = 256 + len(CONTROLS) + 1  # after the token of the one merge
CHATML = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
THINKING = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n"
    "{% if m.reasoning_content %}<think>{{ m.reasoning_content }}</think>{% endif %}"
    "{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n"
    "{% if enable_thinking is false %}<think></think>{% endif %}{% endif %}"
)


def byte_alphabet() -> list[str]:
    """The character that stands for each byte in a byte-level vocabulary."""
    spares = iter(range(256, 512))
    return [chr(b if 32 < b < 127 or (b > 160 and b != 173) else next(spares)) for b in range(256)]


def write_scripted_model(
    path: Path,
    pieces: Sequence[str],
    template: str | None = CHATML,
    context: int = 512,
    edit: Callable[[gguf.GGUFWriter], object] | None = None,
    shard_tensors: int = 0,
    after_tab: Sequence[str] = (),
) -> Path:
    """`after_tab` is a second script, for prompts that end with a tab. Lone surrogates are raw bytes."""
    first_script, pieces = len(pieces), [*pieces, *after_tab]
    alphabet = byte_alphabet()
    script = ["".join(alphabet[b] for b in piece.encode(errors="surrogateescape")) for piece in pieces]
    tokens = [*alphabet, *CONTROLS, alphabet[0] * 2, *script]
    kinds = [gguf.TokenType.CONTROL if token in CONTROLS else gguf.TokenType.NORMAL for token in tokens]
    for index, piece in enumerate(pieces):
        if piece.endswith("think>"):
            kinds[FIRST_PIECE + index] = gguf.TokenType.USER_DEFINED
    end = tokens.index("<|im_end|>")

    out = gguf.GGUFWriter(path, "llama", split_max_tensors=shard_tensors)
    out.add_context_length(context)
    out.add_embedding_length(WIDTH)
    out.add_block_count(1)
    out.add_feed_forward_length(WIDTH)
    out.add_head_count(1)
    out.add_head_count_kv(1)
    out.add_layer_norm_rms_eps(1e-5)
    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre("gpt-2")
    out.add_token_list(tokens)
    out.add_token_types(kinds)
    out.add_token_merges([f"{alphabet[0]} {alphabet[0]}"])
    out.add_eos_token_id(end)
    out.add_add_bos_token(False)
    if template is not None:
        out.add_chat_template(template)
    if edit:
        edit(out)

    # A token's embedding is one-hot: its place in the script, or 0.
    places = [0] * FIRST_PIECE + list(range(1, len(pieces) + 1))
    head: np.ndarray = np.zeros((len(tokens), WIDTH), np.float32)
    for place, token in enumerate([*range(FIRST_PIECE, len(tokens)), end]):
        head[end if place == first_script else token, place] = 5
    if after_tab:
        places[ord("\t")] = len(pieces) + 1
        head[FIRST_PIECE + first_script, len(pieces) + 1] = 5
    out.add_tensor("token_embd.weight", np.eye(WIDTH, dtype=np.float32)[places])
    for name in ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"):
        # No matrix is all zeros, as in an unfinished download, but the values are too small to count.
        out.add_tensor(f"blk.0.{name}.weight", np.full((WIDTH, WIDTH), 1e-4, np.float32))
    for name in ("blk.0.attn_norm", "blk.0.ffn_norm", "output_norm"):
        out.add_tensor(f"{name}.weight", np.ones(WIDTH, np.float32))
    out.add_tensor("output.weight", head)
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()
    return path
