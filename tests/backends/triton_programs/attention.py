"""In the manner of Triton's attention tutorial: descriptors whose blocks a hook sets, pruning, and a cluster."""

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor


def set_blocks(given):
    for name, rows in (("q", "BLOCK_M"), ("k", "BLOCK_N"), ("v", "BLOCK_N"), ("out", "BLOCK_M")):
        given[name].block_shape = [given[rows], given["HEAD"]]


def within_the_sequence(configs, named, **keywords):
    return [config for config in configs if config.kwargs["BLOCK_M"] <= keywords["LENGTH"]]


CONFIGS = [
    triton.Config({"BLOCK_M": m, "BLOCK_N": n}, num_stages=2, num_ctas=ctas, pre_hook=set_blocks)
    for m, n, ctas in ((256, 64, 1), (64, 32, 1), (128, 64, 2))
]


@triton.jit
def attend(query, k, v, first, scale, LENGTH: tl.constexpr, BLOCK_N: tl.constexpr):
    most = tl.full([query.shape[0]], -float("inf"), tl.float32)
    total = tl.zeros([query.shape[0]], tl.float32)
    sums = tl.zeros(query.shape, tl.float32)
    for start in tl.range(0, LENGTH, BLOCK_N):
        scores = tl.dot(query, k.load([first + start, 0]).T) * scale
        new_most = tl.maximum(most, tl.max(scores, 1))
        weights, kept = tl.exp(scores - new_most[:, None]), tl.exp(most - new_most)
        sums = tl.dot(weights.to(query.dtype), v.load([first + start, 0]), sums * kept[:, None])
        total, most = total * kept + tl.sum(weights, 1), new_most
    return sums / total[:, None]


@triton.autotune(CONFIGS, key=["LENGTH", "HEAD"], prune_configs_by={"early_config_prune": within_the_sequence})
@triton.jit
def attention_kernel(
    scale, q, k, v, out, LENGTH: tl.constexpr, HEAD: tl.constexpr, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr
):
    first = tl.program_id(1) * LENGTH
    query = q.load([first + tl.program_id(0) * BLOCK_M, 0])
    result = attend(query, k, v, first, scale, LENGTH, BLOCK_N)
    out.store([first + tl.program_id(0) * BLOCK_M, 0], result.to(query.dtype))


def attention(q, k, v):
    out, (heads, length, head) = torch.empty_like(q), q.shape
    described = [TensorDescriptor(each, [heads * length, head], [head, 1], [1, 1]) for each in (q, k, v, out)]

    def grid(meta):
        return triton.cdiv(q.shape[1], meta["BLOCK_M"]), q.shape[0], 1

    attention_kernel[grid](head**-0.5, *described, LENGTH=length, HEAD=head)
    return out


if __name__ == "__main__":
    torch.manual_seed(0)
    q, k, v = torch.randn(3, 2, 128, 32, dtype=torch.bfloat16)
    expected = torch.softmax(q.float() @ k.float().mT / 32**0.5, -1) @ v.float()
    print("right" if torch.allclose(attention(q, k, v).float(), expected, atol=0.05) else "wrong")
