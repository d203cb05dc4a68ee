"""Models in plain PyTorch with random weights, for models.py.

Each function builds one on the default device, at full size or tiny, and gives a function that runs a step.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

Step = Callable[[], Tensor]  # it gives the loss


def training(model: Any, loss_of: Step, rate: float = 1e-3) -> Step:
    optimiser = torch.optim.SGD(model.parameters(), rate)

    def step() -> Tensor:
        optimiser.zero_grad()
        loss = loss_of()
        loss.backward()
        optimiser.step()
        return loss.detach()

    return step


def linears(**shapes: tuple[int, int]) -> dict[str, Any]:
    return {name: nn.Linear(*shape) for name, shape in shapes.items()}


def transformer_blocks(layers: int, width: int) -> Any:
    def block() -> Any:
        wide = 4 * width
        parts = linears(qkv=(width, 3 * width), mix=(width, width), up=(width, wide), down=(wide, width))
        return nn.ModuleDict(parts | {"first": nn.LayerNorm(width), "second": nn.LayerNorm(width)})

    return nn.ModuleList(block() for _ in range(layers))


def transform(blocks: Any, x: Tensor, attend: Callable[..., Tensor]) -> Tensor:
    for block in blocks:
        q, k, v = block.qkv(block.first(x)).unflatten(-1, (3, -1, 64)).permute(2, 0, 3, 1, 4)
        x = x + block.mix(attend(q, k, v).transpose(1, 2).flatten(2))
        x = x + block.down(F.gelu(block.up(block.second(x))))
    return x


def skewed(count: int, size: int) -> Tensor:
    """Indices below `size`, of which the lowest are far the most frequent."""
    return (torch.rand(count) ** 3 * size).long().clamp(max=size - 1)


def gpt2(is_full: bool) -> Step:
    """GPT-2 small in bf16, training on 16 x 1,024 tokens."""
    layers, width, words, batch, length = (12, 768, 50257, 16, 1024) if is_full else (1, 64, 500, 2, 16)
    model = nn.ModuleDict(
        {
            "tokens": nn.Embedding(words, width),
            "positions": nn.Embedding(length, width),
            "blocks": transformer_blocks(layers, width),
            "norm": nn.LayerNorm(width),
        }
    ).bfloat16()
    nn.init.normal_(model.tokens.weight, std=0.02)
    text, positions = torch.randint(words, (batch, length + 1)), torch.arange(length)

    def loss() -> Tensor:
        x = model.tokens(text[:, :-1]) + model.positions(positions)
        x = transform(model.blocks, x, partial(F.scaled_dot_product_attention, is_causal=True))
        logits = F.linear(model.norm(x), model.tokens.weight)
        return F.cross_entropy(logits.flatten(0, 1), text[:, 1:].flatten())

    return training(model, loss)


def decoder(is_full: bool) -> Step:
    """A decoder of 0.6B weights in bf16, sampling 8 tokens for 32 prompts with top-k and top-p."""
    layers, width, heads, words, batch, length = (
        (28, 1024, 16, 151936, 32, 64) if is_full else (1, 64, 2, 500, 4, 8)
    )

    def matrix(rows: int, columns: int) -> Tensor:
        return torch.randn(rows, columns, dtype=torch.bfloat16) / columns**0.5

    shapes = [(256 * heads, width), (width, 128 * heads), (6 * width, width), (width, 3 * width)]
    table, blocks = matrix(words, width), [[matrix(*shape) for shape in shapes] for _ in range(layers)]
    prompts = torch.randint(words, (batch, length))

    def norm(x: Tensor) -> Tensor:
        wide = x.float()
        return (wide * (wide.pow(2).mean(-1, keepdim=True) + 1e-6).rsqrt()).to(x.dtype)

    def predict(tokens: Tensor, cache: dict[int, tuple[Tensor, Tensor]]) -> Tensor:
        x = F.embedding(tokens, table)
        for i, (qkv, mix, up, down) in enumerate(blocks):
            all_heads = F.linear(norm(x), qkv).unflatten(-1, (-1, 128)).transpose(1, 2)
            q, k, v = all_heads.split([heads, heads // 2, heads // 2], 1)
            q, k = norm(q), norm(k)
            if i in cache:
                k, v = torch.cat([cache[i][0], k], 2), torch.cat([cache[i][1], v], 2)
            cache[i] = k, v
            attended = F.scaled_dot_product_attention(q, k, v, is_causal=q.shape[2] > 1, enable_gqa=True)
            x = x + F.linear(attended.transpose(1, 2).flatten(2), mix)
            gate, value = F.linear(norm(x), up).chunk(2, -1)
            x = x + F.linear(F.silu(gate) * value, down)
        return F.linear(norm(x[:, -1]), table).float()

    def step() -> Tensor:
        """Gives the mean surprise of the tokens that it chose."""
        tokens, surprises = prompts, []
        cache: dict[int, tuple[Tensor, Tensor]] = {}
        for _ in range(8):
            logits = predict(tokens, cache)
            logits = logits.masked_fill(logits < logits.topk(50).values[:, -1:], -torch.inf)
            rising, order = logits.sort()
            is_rare = rising.softmax(-1).cumsum(-1) <= 0.1
            chances = logits.masked_fill(is_rare.scatter(1, order, is_rare), -torch.inf).softmax(-1)
            tokens = chances.multinomial(1)
            surprises.append(-chances.gather(1, tokens).log())
        return torch.cat(surprises).mean()

    return step


def resnet(is_full: bool) -> Step:
    """ResNet-50 with group norm in bf16, channels last, training on 128 images."""
    depths, batch, side = ([3, 4, 6, 3], 128, 224) if is_full else ([1], 2, 16)

    def layer(inputs: int, outputs: int, size: int, stride: int = 1) -> Any:
        convolution = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
        return nn.Sequential(convolution, nn.GroupNorm(32, outputs))

    blocks, channels = nn.ModuleList(), 64
    for stage, depth in enumerate(depths):
        for i in range(depth):
            width, stride = 64 << stage, 2 if stage > 0 and i == 0 else 1
            layers = [layer(channels, width, 1), layer(width, width, 3, stride), layer(width, 4 * width, 1)]
            main = nn.Sequential(layers[0], nn.ReLU(), layers[1], nn.ReLU(), layers[2])
            shortcut = layer(channels, 4 * width, 1, stride) if i == 0 else nn.Identity()
            blocks.append(nn.ModuleList([main, shortcut]))
            channels = 4 * width
    stem = nn.Sequential(layer(3, 64, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1))
    head = nn.Linear(channels, 1000)
    model = nn.ModuleList([stem, blocks, head]).to(torch.bfloat16, memory_format=torch.channels_last)
    images = torch.randn(batch, side, side, 3, dtype=torch.bfloat16).permute(0, 3, 1, 2)
    labels = torch.randint(1000, (batch,))

    def loss() -> Tensor:
        x = stem(images)
        for main, shortcut in blocks:
            x = F.relu(main(x) + shortcut(x))
        return F.cross_entropy(head(x.mean((2, 3))), labels)

    return training(model, loss)


def graphsage(is_full: bool) -> Step:
    """GraphSAGE with 3 layers of 128, training on 170,000 nodes and 2.4M skewed edges."""
    nodes, edges, width = (170_000, 2_400_000, 128) if is_full else (50, 400, 16)
    model = nn.ModuleList(nn.Linear(2 * width, outputs) for outputs in (width, width, 40))
    sources, targets = torch.randint(nodes, (edges,)), skewed(edges, nodes)
    features, labels, ones = torch.randn(nodes, width), torch.randint(40, (nodes,)), torch.ones(edges)

    def loss() -> Tensor:
        x, degrees = features, ones.new_zeros(nodes).scatter_add_(0, targets, ones).clamp(min=1)
        for layer in model:
            sums = torch.zeros_like(x).index_add_(0, targets, x.index_select(0, sources))
            x = layer(torch.cat([x, sums / degrees[:, None]], 1))
            x = x if layer is model[-1] else F.relu(x)
        return F.cross_entropy(x, labels)

    return training(model, loss, 0.1)


def vit(is_full: bool) -> Step:
    """A small vision transformer under autocast, with its attention written out, training on 128 images."""
    layers, width, batch, patches = (12, 384, 128, 197) if is_full else (1, 64, 2, 10)
    model = nn.ModuleDict(linears(patch=(768, width), head=(width, 1000)))
    model["blocks"] = transformer_blocks(layers, width)
    images, labels = torch.randn(batch, patches, 768), torch.randint(1000, (batch,))

    def loss() -> Tensor:
        with torch.autocast(images.device.type, torch.bfloat16):
            x = transform(model.blocks, model.patch(images), lambda q, k, v: (q @ k.mT / 8).softmax(-1) @ v)
            return F.cross_entropy(model.head(x.mean(1)), labels, label_smoothing=0.1)

    return training(model, loss)


def recommender(is_full: bool) -> Step:
    """Eight embedding bags of 100,000 rows and a small network, training on 16,384 users."""
    tables, rows, width, batch, items = (8, 100_000, 64, 16384, 30) if is_full else (2, 50, 16, 8, 5)
    bags = nn.ModuleList(nn.EmbeddingBag(rows, width, mode=["sum", "mean"][i % 2]) for i in range(tables))
    top = nn.Sequential(
        nn.LayerNorm(tables * width), nn.Linear(tables * width, 256), nn.ReLU(), nn.Linear(256, 1)
    )
    histories = [skewed(batch * items, rows) for _ in range(tables)]
    offsets = F.pad(torch.randint(batch * items, (batch - 1,)).sort().values, (1, 0))
    clicks = torch.rand(batch, 1).round()

    def loss() -> Tensor:
        x = torch.cat([bag(history, offsets) for bag, history in zip(bags, histories, strict=True)], 1)
        return F.binary_cross_entropy_with_logits(top(x), clicks)

    return training(nn.ModuleList([bags, top]), loss, 0.1)


def experts(is_full: bool) -> Step:
    """Four layers that route each of 16,384 tokens to 2 of 16 experts, in bf16, training."""
    layers, width, count, tokens, words = (4, 1024, 16, 16384, 32000) if is_full else (1, 32, 4, 32, 100)

    def block() -> Any:
        each = nn.ModuleList(nn.Linear(width, width, bias=False) for _ in range(count))
        return nn.ModuleDict({"norm": nn.RMSNorm(width), "router": nn.Linear(width, count), "experts": each})

    table, blocks = nn.Embedding(words, width), nn.ModuleList(block() for _ in range(layers))
    head = nn.Sequential(nn.RMSNorm(width), nn.Linear(width, words, bias=False))
    model, text = nn.ModuleList([table, blocks, head]).bfloat16(), skewed(tokens + 1, words)

    def loss() -> Tensor:
        x = table(text[:-1])
        for layer in blocks:
            normal = layer.norm(x)
            shares, chosen = layer.router(normal).float().softmax(-1).topk(2)
            order, loads = chosen.flatten().argsort(), chosen.flatten().bincount(minlength=count).tolist()
            parts = normal[order // 2].split(loads)
            outputs = torch.cat([F.silu(f(part)) for f, part in zip(layer.experts, parts, strict=True)])
            x = x.index_add(0, order // 2, outputs * shares.flatten()[order, None].to(x.dtype))
        return F.cross_entropy(head(x), text[1:])

    return training(model, loss)


WORKLOADS = {model.__name__: model for model in [gpt2, decoder, resnet, graphsage, vit, recommender, experts]}
