"""Published weights, against transformers. Run with -s to see the figures."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest

from support.program import PROGRAM, ROOT, output

pytestmark = pytest.mark.full

PROSE = (ROOT / "LICENSE").read_text() + (
    "The lighthouse keeper counted the ships each night, and wrote their names in a book that nobody read.\n"
    "def mean(values):\n    return sum(values) / len(values)\n"
    "Question: What is 17 + 26? Answer: 43. La capitale de la France est Paris.\n"
)
SENTENCES = [
    "Berlin has about 3.7 million inhabitants.",
    "A cat sleeps on the warm windowsill.",
    "Wie viele Menschen leben in Berlin? Größer als München!",
    "東京は日本の首都です。",
    "",
    " ".join(PROSE.split()),
]


@pytest.fixture(scope="module")
def transformers():
    pytest.importorskip("torch").set_grad_enabled(False)
    return pytest.importorskip("transformers")


def download(name: str) -> str:
    from huggingface_hub import snapshot_download

    return snapshot_download(name, allow_patterns=["*.json", "model.safetensors"], ignore_patterns="onnx/*")


def embed(name: str, *flags: str) -> np.ndarray:
    return np.array(
        [json.loads(line) for line in output("embed", "-m", name, *flags, *SENTENCES).splitlines()]
    )


@pytest.mark.parametrize("name", ["HuggingFaceTB/SmolLM2-360M-Instruct", "openai-community/gpt2"])
def test_logits(transformers, name, tmp_path):
    import torch

    folder = download(name)
    tokens = transformers.AutoTokenizer.from_pretrained(folder)(PROSE, return_tensors="pt").input_ids
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    expected = model(tokens).logits[0].double().log_softmax(-1)

    tokens.numpy().astype(np.int32).tofile(tmp_path / "tokens")
    dump_logits = Path(PROGRAM).with_name("dump_logits")
    subprocess.run([dump_logits, folder, tmp_path / "tokens", tmp_path / "logits"], check=True)
    logits = torch.from_numpy(np.fromfile(tmp_path / "logits", np.float32)).reshape(expected.shape)
    divergence = (expected.exp() * (expected - logits.double().log_softmax(-1))).sum(-1).mean()
    print(f"{name}: mean KL {divergence:.1e} over {tokens.numel()} tokens")
    assert divergence < 1e-4


@pytest.mark.parametrize(
    "name",
    [
        "sentence-transformers/all-MiniLM-L6-v2",
        "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
        "FacebookAI/xlm-roberta-base",
    ],
)
def test_embeddings(transformers, name):
    """For each of these, sentence-transformers takes the mean of the last hidden states."""
    vectors = embed(name)
    tokenizer = transformers.AutoTokenizer.from_pretrained(download(name))
    model = transformers.AutoModel.from_pretrained(download(name))
    means = [model(**tokenizer(text, return_tensors="pt")).last_hidden_state[0].mean(0) for text in SENTENCES]
    cosines = (vectors * np.array([(mean / mean.norm()).numpy() for mean in means])).sum(1)
    print(f"{name}: least cosine {cosines.min():.7f}")
    assert cosines.min() > 0.9999


def test_reranking(transformers):
    name = "cross-encoder/ms-marco-MiniLM-L6-v2"
    query = "How many people live in Berlin?"
    scores = embed(name, "--query", query)
    tokenizer = transformers.AutoTokenizer.from_pretrained(download(name))
    model = transformers.AutoModelForSequenceClassification.from_pretrained(download(name))
    expected = model(
        **tokenizer([query] * len(SENTENCES), SENTENCES, padding=True, return_tensors="pt")
    ).logits
    difference = np.abs(scores - expected[:, 0].numpy()).max()
    print(f"{name}: largest difference {difference:.1e} in scores from {scores.min()} to {scores.max()}")
    assert difference < 0.01
    assert scores.argmax() == 0
