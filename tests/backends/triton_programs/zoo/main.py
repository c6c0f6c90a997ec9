import torch

from .maths import HAS_GPU
from .ops.kernels import make_row_sums, update

print("wrong" if HAS_GPU else "right")
torch.manual_seed(0)
state, both = torch.zeros(4, 48), torch.randn(4, 48, 2)
update(state, both.unbind(-1))
update(state, both.half().unbind(-1), torch.tensor([48, 0, 7, 48], dtype=torch.int32))
print("right" if torch.allclose(state[1], torch.nn.functional.silu(both[1]).sum(-1), atol=1e-5) else "wrong")
x = torch.randn(8, 256)
print("right" if torch.allclose(make_row_sums(2)(x), (x * x).sum(1)) else "wrong")
