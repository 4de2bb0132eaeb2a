"""llama.cpp, as the reference for our tokens and logits.

quantize IN OUT TYPE    writes a GGUF file in another type, such as Q4_K_M
tokenize MODEL          reads a JSON list of texts, and prints a list of tokens for each
logits MODEL            reads a JSON list of {tokens, wanted}, and writes the logits that follow
                        the last `wanted` tokens of each, as 32-bit floats
"""

import ctypes
import json
import os
import sys
from importlib import import_module
from typing import Any

# Imported by name so that type checking does not need it installed.
llama = import_module("llama_cpp")
BATCH = 512


def quantize(source: str, target: str, kind: str) -> None:
    options = llama.llama_model_quantize_default_params()
    options.ftype = getattr(llama, f"LLAMA_FTYPE_MOSTLY_{kind}")
    sys.exit(llama.llama_model_quantize(source.encode(), target.encode(), ctypes.byref(options)))


def tokenize(path: str) -> None:
    model = llama.Llama(path, vocab_only=True, verbose=False)
    texts = json.load(sys.stdin.buffer)
    print(json.dumps([model.tokenize(text.encode(), add_bos=False) for text in texts]))


def decode(model: Any, tokens: list[int], start: int, first_wanted: int) -> None:
    batch = llama.llama_batch_init(BATCH, 0, 1)
    batch.n_tokens = min(BATCH, len(tokens) - start)
    for row in range(batch.n_tokens):
        batch.token[row], batch.pos[row] = tokens[start + row], start + row
        batch.n_seq_id[row], batch.seq_id[row][0] = 1, 0
        batch.logits[row] = start + row >= first_wanted
    if llama.llama_decode(model.ctx, batch):
        sys.exit("llama_decode failed")
    for row in range(max(0, first_wanted - start), batch.n_tokens):
        floats = llama.llama_get_logits_ith(model.ctx, row)
        sys.stdout.buffer.write(ctypes.string_at(floats, 4 * model.n_vocab()))
    llama.llama_batch_free(batch)


def logits(path: str) -> None:
    threads = os.cpu_count()
    model = llama.Llama(path, n_ctx=2304, n_threads_batch=threads, flash_attn=True, verbose=False)
    cached: list[int] = []
    for case in json.load(sys.stdin.buffer):
        tokens = case["tokens"]
        first_wanted = len(tokens) - case["wanted"]
        kept = min(first_wanted, len(cached))
        while cached[:kept] != tokens[:kept]:
            kept -= 1
        llama.llama_memory_seq_rm(llama.llama_get_memory(model.ctx), 0, kept, -1)
        for start in range(kept, len(tokens), BATCH):
            decode(model, tokens, start, first_wanted)
        cached = tokens


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["quantize", source, target, kind]:
            quantize(source, target, kind)
        case ["tokenize", path]:
            tokenize(path)
        case ["logits", path]:
            logits(path)
        case _:
            sys.exit(__doc__)
