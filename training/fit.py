"""Fit the box network to examples from examples.py, and write its weights. Needs PyTorch.

    python training/fit.py WEIGHTS.npz STEPS EXAMPLES[:SHARE] ...

SHARE is how often a set is drawn from, beside the others. The last 3% of each is held out.
"""

import sys

import numpy as np
import torch
from torch import nn
from torch.nn import functional

SIDE_PX, MAPS, LABELS, LEVELS = 48, 8, 7, 80
CONVOLUTIONS = ((16, 4, 2), (32, 3, 2), (32, 3, 1), (48, 3, 2), (48, 3, 1), (64, 3, 2))
"""Channels, kernel side and stride. Each is padded by one."""
FEATURES, OUTPUTS, BATCH = 96, 11, 128
SIDE_UNIT = 0.2


class Convolution(nn.Module):
    """Its weights are a matrix, as Muon needs."""

    def __init__(self, given, channels, side, stride):
        super().__init__()
        self.shape, self.stride = (channels, side, side, given), stride
        self.weight = nn.Parameter(torch.randn(channels, side * side * given) / side / given**0.5)
        self.norm = nn.BatchNorm2d(channels)

    def forward(self, maps):
        weight = self.weight.view(self.shape).permute(0, 3, 1, 2)
        return functional.relu(self.norm(functional.conv2d(maps, weight, None, self.stride, 1)))


class Network(nn.Module):
    """The box network, as it is while it learns."""

    def __init__(self):
        super().__init__()
        given = [MAPS] + [each[0] for each in CONVOLUTIONS]
        layers = [Convolution(n, *each) for n, each in zip(given, CONVOLUTIONS, strict=False)]
        self.convolutions = nn.Sequential(*layers)
        self.dense, self.norm = nn.Linear(9 * given[-1], FEATURES, False), nn.BatchNorm1d(FEATURES)
        self.out = nn.Linear(FEATURES, OUTPUTS)
        nn.init.zeros_(self.out.weight)

    def forward(self, maps):
        features = self.convolutions(maps.permute(0, 3, 1, 2)).permute(0, 2, 3, 1).flatten(1)
        return self.out(functional.relu(self.norm(self.dense(features))))

    def arrays(self):
        """Each layer as one matrix, with its normalisation folded in and its bias last."""
        layers = [(each.weight, each.norm) for each in self.convolutions]
        for weight, norm in (*layers, (self.dense.weight, self.norm)):
            gain = norm.weight / (norm.running_var + norm.eps).sqrt()
            yield torch.vstack((weight.T * gain, norm.bias - gain * norm.running_mean))
        yield torch.vstack((self.out.weight.T, self.out.bias))


class Muon(torch.optim.Optimizer):
    """Momentum made orthogonal. PyTorch's own uses 16-bit floats, which are slow on a processor."""

    def __init__(self, matrices, rate):
        super().__init__(matrices, {"lr": rate})

    @torch.no_grad()
    def step(self):
        (group,) = self.param_groups
        for matrix in group["params"]:
            momentum = self.state[matrix].setdefault("momentum", torch.zeros_like(matrix))
            change = matrix.grad.lerp(momentum.lerp_(matrix.grad, 0.05), 0.95)
            change /= change.norm() + 1e-9
            for _ in range(5):  # Newton-Schulz steps
                gram = change @ change.T
                change = 3.4445 * change + (2.0315 * gram @ gram - 4.775 * gram) @ change
            matrix.mul_(1 - 0.08 * group["lr"]).sub_(change, alpha=group["lr"])


def losses(out, labels):
    """The sides have a Laplace error whose width is also predicted."""
    sides, overlap, hidden, crowded = labels[:, :4], *labels[:, 4:].T
    near = ((overlap - 0.15) / 0.15).clamp(0, 1) * (hidden < 0.85)
    miss = (SIDE_UNIT * out[:, :4] - sides.clamp(-0.7, 0.7)).abs()
    width = 0.01 + 0.1 * out[:, 4:8].exp()
    # Weighted by the root of the width, or the hard examples would hardly be learned.
    likelihood = (miss / width + width.log()) * (10 * width.detach()).sqrt()
    on_object = ((overlap - 0.1) / 0.25).clamp(0, 1) * ((0.95 - hidden) / 0.3).clamp(0, 1)
    entropy = functional.binary_cross_entropy_with_logits
    return torch.stack(
        (
            (near * likelihood.mean(1)).mean(),
            entropy(out[:, 8], on_object),
            (near * entropy(out[:, 9], hidden, reduction="none")).mean(),
            (near * entropy(out[:, 10], (4 * crowded).clamp(0, 1), reduction="none")).mean(),
            (near * miss.mean(1)).sum().detach() / near.sum(),
        )
    )


def load(name):
    labels = np.fromfile(f"{name}.labels", np.float32)
    maps = np.memmap(f"{name}.maps", np.int8, "r")
    count = min(len(labels) // LABELS, len(maps) // (SIDE_PX**2 * MAPS))
    maps = maps[: count * SIDE_PX**2 * MAPS].reshape(count, SIDE_PX, SIDE_PX, MAPS)
    return maps, labels[: count * LABELS].reshape(count, LABELS)


def varied(rng, maps, labels):
    """Mirrored, with hues turned and brightness inverted: none of that moves a box."""
    half = len(maps) // 2
    maps[:half], labels[:half, :2] = maps[:half, :, ::-1], labels[:half, 1::-1]
    maps = torch.from_numpy(maps).float()
    gains = np.full((len(maps), 1, 1, MAPS), 1 / LEVELS, np.float32)
    gains[..., 0] *= rng.choice((1, 1, 1, -1), (len(maps), 1, 1))
    gains[..., 1:3] *= rng.choice((1, -1), (len(maps), 1, 1, 2))
    gains[..., 6:] *= rng.random((len(maps), 1, 1, 1)) > 0.12  # the background is not known
    return maps.mul_(torch.from_numpy(gains)), torch.from_numpy(labels)


def main(path, steps, *named):
    torch.manual_seed(0)
    torch.set_num_threads(1)
    rng, steps = np.random.default_rng(0), int(steps)
    sets = [load(each.partition(":")[0]) for each in named]
    shares = np.array([float(each.partition(":")[2] or 1) for each in named])
    network = Network()
    matrices = [each.weight for each in (*network.convolutions, network.dense)]
    others = [each for each in network.parameters() if all(each is not m for m in matrices)]
    optimisers = (
        Muon(matrices, 0.015),
        torch.optim.AdamW(others, 0.006, weight_decay=0.0),
    )
    schedules = [
        torch.optim.lr_scheduler.LambdaLR(each, lambda n: min(1, n / 30, 1.5 * (1 - n / steps)))
        for each in optimisers
    ]
    for step in range(1, steps + 1):
        drawn = []
        for (maps, labels), count in zip(
            sets, rng.multinomial(BATCH, shares / sum(shares)), strict=True
        ):
            chosen = rng.integers(int(0.97 * len(maps)), size=count)
            drawn.append((maps[chosen], labels[chosen]))
        order = rng.permutation(BATCH)
        maps, labels = varied(
            rng, *(np.concatenate(each)[order] for each in zip(*drawn, strict=True))
        )
        (losses(network(maps), labels) @ torch.tensor((1.0, 0.7, 0.7, 0.4, 0.0))).backward()
        for each in (*optimisers, *schedules):
            each.step()
        network.zero_grad()
        if step % (steps // 8) == 0 or step == steps:
            network.eval()
            with torch.no_grad():
                for name, (maps, labels) in zip(named, sets, strict=True):
                    held = slice(int(0.97 * len(maps)), None, 2)
                    out = network(torch.from_numpy(maps[held] / np.float32(LEVELS)))
                    print(step, name, losses(out, torch.from_numpy(labels[held])), flush=True)
                np.savez_compressed(path, *(each.half().numpy() for each in network.arrays()))
            network.train()


if __name__ == "__main__":
    main(*sys.argv[1:])
