"""Exports PyTorch models with both exporters, at several opsets. Arguments choose models."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import onnx
import torch
import torch.nn.functional as F
from recording import FOLDER, random_inputs, record
from torch import Tensor, nn


class Net(nn.Module):
    """Some modules, a function that uses them, and a last layer."""

    def __init__(self, body: Callable[..., Tensor], *parts: nn.Module) -> None:
        super().__init__()
        self.body, self.parts, self.head = body, nn.ModuleList(parts), nn.LazyLinear(1)

    def forward(self, x: Tensor) -> Tensor:
        return torch.sigmoid(self.head(self.body(x, *self.parts)))


def side_by_side(x: Tensor, *parts: Callable[[Tensor], Tensor]) -> Tensor:
    return torch.cat([part(x).flatten(1) for part in parts], 1)


def arithmetic(x: Tensor) -> Tensor:
    a, b = x.chunk(2, 1)
    return torch.cat([
        torch.where(a > b, a, -b), (a.abs() + 1).sqrt().log(), a.clamp(-0.5, 0.75) ** 3, torch.maximum(a, b), a.floor(),
        torch.sin(a) * torch.cos(b), (x - x.mean(1, keepdim=True)) / (x.std(1, keepdim=True) + 1), F.normalize(x),
        x.max(1, keepdim=True)[0], x.logsumexp(1, keepdim=True), x.cumsum(1), ((a >= 0) & ~(b < 0)).float(), a % 0.75,
        x.argmax(1, keepdim=True).float(), torch.nan_to_num(a), a.sign(), x.gather(1, x.argmin(1, keepdim=True)),
    ], 1) / 4


def rearranging(x: Tensor) -> Tensor:
    changed = x.clone()
    changed[:, 1] = x[:, 0] * 2
    grid = x.view(x.size(0), 2, -1)
    return side_by_side(
        grid, lambda g: g.permute(0, 2, 1).flip(1), lambda g: g[:, -1, ::2], lambda g: g.repeat(1, 2, 1), lambda g: changed,
        lambda g: F.pad(g, (1, 2), value=0.5), lambda g: F.pad(g, (2, 1), "reflect"), lambda g: F.pad(g, (1, 1), "replicate"),
        lambda g: torch.stack(g.unbind(1), 2), lambda g: x[:, [4, 0]], lambda g: g @ g.transpose(1, 2) / 4,
    )


def last_step(x: Tensor, layer: nn.Module) -> Tensor:
    return layer(x)[0][:, -1]


def zero_state(x: Tensor, layer: nn.Module) -> Tensor:
    zeros = torch.zeros(4, x.size(0), 3)
    return layer(x, (zeros, zeros))[1][0][-2:].transpose(0, 1).flatten(1)


@dataclass
class Case:
    model: nn.Module
    shape: tuple[int, ...]  # of one example, with steps before features
    arrange: Callable[[Tensor], Tensor] = lambda x: x
    batch_axis: int | None = 0
    example_size: int = 1  # 0 leaves the batch open
    settings: str = ""
    probability: Callable[[Tensor], Tensor] = lambda y: y
    old_opset: int = 11
    new_opset: int | None = None


def channels_first(x: Tensor) -> Tensor:
    return x.transpose(1, 2)


def cases() -> dict[str, Case]:
    functions = [
        nn.ReLU(), nn.LeakyReLU(0.1), nn.PReLU(3), nn.ELU(0.5), nn.SELU(), nn.CELU(0.5), nn.GELU(), nn.GELU("tanh"), nn.SiLU(), nn.Mish(),
        nn.Tanh(), nn.Hardtanh(), nn.Hardswish(), nn.Hardsigmoid(), nn.ReLU6(), nn.Softplus(), nn.Softsign(), nn.LogSigmoid(), nn.Softmax(1),
    ]
    pools = [
        nn.MaxPool1d(2), nn.MaxPool1d(3, 2, 1, ceil_mode=True), nn.MaxPool1d(2, 1, dilation=2), nn.AvgPool1d(3, 2, 1),
        nn.AvgPool1d(3, 2, 1, ceil_mode=True, count_include_pad=False), nn.AdaptiveAvgPool1d(1), nn.AdaptiveMaxPool1d(1),
    ]
    convolutions = nn.Sequential(
        nn.Conv1d(2, 4, 3, padding=2, dilation=2), nn.BatchNorm1d(4), nn.ReLU(), nn.Conv1d(4, 4, 2, stride=2, groups=2),
        nn.GroupNorm(2, 4), nn.Conv1d(4, 3, 2, padding="same", bias=False), nn.InstanceNorm1d(3, affine=True),
    )
    mlp = [nn.Linear(4, 20), nn.BatchNorm1d(20), nn.ReLU(), nn.Dropout(), nn.Linear(20, 5), nn.LayerNorm(5), nn.Linear(5, 2)]
    encoder = nn.TransformerEncoderLayer(4, 2, 6, batch_first=True)
    return {
        "activations": Case(Net(side_by_side, *functions), (3,), old_opset=14, new_opset=23),
        "arithmetic": Case(Net(arithmetic), (4,), example_size=0, old_opset=13),
        "rearranging": Case(Net(rearranging), (6,), example_size=0),
        "two_logits": Case(nn.Sequential(*mlp), (4,), example_size=0, settings="logit: true", probability=lambda y: y.softmax(1), old_opset=9),
        "log_softmax": Case(nn.Sequential(*mlp, nn.LogSoftmax(1)), (4,), example_size=32, probability=torch.exp, old_opset=17),
        "fixed_batch": Case(Net(zero_state, nn.LSTM(2, 3, 2, batch_first=True, bidirectional=True)), (4, 2), example_size=3),
        "unbatched": Case(Net(lambda x, f: f(x).tanh(), nn.Linear(4, 3)), (4,), batch_axis=None),
        "unbatched_sequence": Case(Net(lambda x, f: f(x)[0][-1], nn.GRU(2, 3)), (4, 2), batch_axis=None),
        "convolutions": Case(Net(side_by_side, convolutions), (9, 2), channels_first, example_size=0, new_opset=21),
        "square": Case(Net(side_by_side, nn.Conv1d(3, 2, 2)), (3, 3), channels_first, old_opset=9),
        "steps_last": Case(Net(side_by_side, nn.Linear(5, 2)), (5, 2), channels_first, settings="channels_first: true"),
        "pooling": Case(Net(side_by_side, *pools), (8, 2), channels_first, old_opset=19),
        "lstm": Case(Net(zero_state, nn.LSTM(2, 3, 2, batch_first=True, bidirectional=True)), (4, 2), old_opset=9),
        "gru": Case(Net(last_step, nn.GRU(2, 3, 2, batch_first=True)), (4, 2), example_size=0, old_opset=20),
        "rnn": Case(Net(last_step, nn.RNN(2, 5, nonlinearity="relu", batch_first=True, bidirectional=True)), (4, 2)),
        "time_major": Case(Net(lambda x, f: f(x)[0][-1], nn.LSTM(2, 3)), (4, 2), lambda x: x.transpose(0, 1), batch_axis=1),
        "transformer": Case(Net(lambda x, f: f(x).mean(1), encoder), (3, 4), old_opset=17),
    }


def export(name: str, case: Case, dynamo: bool) -> None:
    model, inputs = case.model.eval(), torch.from_numpy(random_inputs(*case.shape))
    examples = list(inputs) if case.batch_axis is None else [case.arrange(x[None]) for x in inputs]
    model(examples[0])
    with torch.no_grad():
        for key, weight in model.state_dict().items():
            if weight.is_floating_point():
                weight.uniform_(0.5, 2) if "running_var" in key else weight.normal_(0, weight.shape[-1] ** -0.5)
        outputs = [case.probability(model(x)).flatten()[-1].item() for x in examples]
    example = examples[0] if case.batch_axis is None else torch.cat([examples[0]] * (case.example_size or 2), case.batch_axis)
    file = FOLDER / f"torch_{name}_{'dynamo' if dynamo else 'script'}.onnx"
    open_axes = {"x": {0: "batch"}} if case.example_size == 0 else None
    opset = case.new_opset if dynamo else case.old_opset
    torch.onnx.export(model, (example,), file, input_names=["x"], dynamic_axes=open_axes, dynamo=dynamo, opset_version=opset, external_data=False, verbose=False)
    strip_traces(file)
    record(file, inputs.tolist(), outputs, case.settings)


def strip_traces(file: Path) -> None:
    """Removes the stack traces, which name the folders of whoever exported the model."""
    model = onnx.load(file)
    for node in model.graph.node:
        del node.metadata_props[:]
        node.ClearField("doc_string")
    onnx.save(model, file)


if __name__ == "__main__":
    for use_dynamo in (False, True):
        torch.manual_seed(3)
        for case_name, chosen in cases().items():
            if case_name in (sys.argv[1:] or [case_name]):
                try:
                    export(case_name, chosen, use_dynamo)
                except Exception as error:  # the exporters cannot write everything
                    print(f"skipped {case_name}, dynamo={use_dynamo}: {str(error)[:200]!r}")
