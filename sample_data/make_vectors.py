"""Remakes words.bin beside this file: a vector for each word of news.csv and of the examples' queries.

Each is the word's embedding by all-MiniLM-L6-v2 (Sentence Transformers, Apache 2.0), less the mean of them
all, in word2vec's binary form. It needs NumPy, onnxruntime, tokenizers 0.22 and huggingface_hub.
"""

import re
from pathlib import Path

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from tokenizers import Tokenizer

HERE = Path(__file__).parent
MODEL = "Xenova/all-MiniLM-L6-v2"  # the model's export to ONNX


def words_in_use() -> list[str]:
    queries = re.findall(r'query="([^"]*)"', (HERE / "paraphrase.kl").read_text())
    return sorted(set(re.findall(r"[a-z]+", " ".join([(HERE / "news.csv").read_text(), *queries]).lower())))


def embed(words: list[str]) -> NDArray[np.float32]:
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    model = onnxruntime.InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"))
    rows = []
    for word in words:
        tokens = tokenizer.encode(word)
        ids = np.array([tokens.ids[: sum(tokens.attention_mask)]], dtype=np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        pooled = model.run(None, inputs)[0][0].mean(axis=0)
        rows.append(pooled / np.linalg.norm(pooled))
    return np.array(rows, dtype=np.float32)


def main() -> None:
    words = words_in_use()
    vectors = embed(words)
    vectors -= vectors.mean(axis=0)  # single words share a direction, which would make all of them alike
    with (HERE / "words.bin").open("wb") as file:
        file.write(f"{len(words)} {vectors.shape[1]}\n".encode())
        for word, vector in zip(words, vectors, strict=True):
            file.write(word.encode() + b" " + vector.astype("<f4").tobytes() + b"\n")


if __name__ == "__main__":
    main()
