"""Saves Keras models with random weights, as .h5, .keras and ONNX.

Run it with the argument 2 (tf-keras) or 3 (Keras 3). Further arguments choose models.
"""

import importlib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from recording import FOLDER, random_inputs, record, record_refusal

VERSION = sys.argv[1]
keras = importlib.import_module({"2": "tf_keras", "3": "keras"}[VERSION])
L = keras.layers


def stack(shape: tuple[int | None, ...], *layers: Any) -> Any:
    return keras.Sequential([keras.Input(shape), *layers, L.Dense(1, activation="sigmoid")])


def branches(shape: tuple[int, ...], *makers: Callable[[Any], Any]) -> Any:
    """Returns a model in which each maker has a say in the result."""
    x = keras.Input(shape)
    joined = L.Concatenate()([L.Flatten()(make(x)) for make in makers])
    return keras.Model(x, L.Dense(1, activation="sigmoid")(joined))


def activations() -> Any:
    names = "relu sigmoid tanh softplus softsign swish elu selu gelu mish exponential hard_sigmoid softmax leaky_relu relu6"
    if VERSION == "3":
        names += " hard_silu log_softmax log_sigmoid celu hard_tanh tanh_shrink"
    return branches((3,), *map(L.Activation, names.split()))


def activation_layers() -> Any:
    layers = [L.ReLU(), L.ReLU(1.5, 0.1, 0.25), L.ReLU(max_value=1), L.LeakyReLU(0.15), L.PReLU(), L.ELU(0.7), L.Softmax()]
    return branches((3,), *layers, L.Dense(2, activation=L.LeakyReLU(0.4)), L.Dense(2, activation=tf.nn.relu, use_bias=False))


def normalizations() -> Any:
    adapted, whole = L.Normalization(), L.Normalization(axis=None)
    for layer in (adapted, whole):
        layer.adapt(random_inputs(4, 3) * 2 + 1)
    return stack(
        (4, 3), adapted, L.Rescaling(0.5, -0.25), L.Normalization(mean=[1, 0, -1], variance=[4, 1, 2]), whole,
        L.Dense(3), L.BatchNormalization(center=False), L.BatchNormalization(axis=1, scale=False),
        L.LayerNormalization(axis=[1, 2]), L.Normalization(mean=0.5, variance=2, axis=None, invert=True),
        L.LayerNormalization(center=False), L.UnitNormalization(), L.Flatten(),
    )


def merges() -> Any:
    x = keras.Input((4,))
    shared = L.Dense(4)
    a = shared(x)
    b = shared(a)
    merged = [merge()([a, b, x]) for merge in (L.Add, L.Multiply, L.Average, L.Maximum, L.Minimum)]
    grid = L.Reshape((2, 2))
    merged += [L.Subtract()([a, b]), L.Dot(1, normalize=True)([a, b]), L.Flatten()(L.Dot((1, 2))([grid(a), grid(x)]))]
    return keras.Model(x, L.Dense(2, activation="softmax")(L.LayerNormalization()(L.Concatenate()(merged))))


def operators() -> Any:
    x = keras.Input((3,))
    return keras.Model(x, L.Dense(1, activation="sigmoid")((L.Dense(3)(x) + x) * 0.5 - (2.0 - x) / 4.0))


def shapes() -> Any:
    return stack(
        (6,), L.GaussianNoise(0.5), L.Reshape((-1, 2)), L.Permute((2, 1)), L.ZeroPadding1D((2, 1)), L.UpSampling1D(2),
        L.Cropping1D((1, 3)), L.SpatialDropout1D(0.5), L.Flatten(), L.Dropout(0.5), L.RepeatVector(2),
        L.TimeDistributed(L.Dense(2, activation="tanh")), L.Flatten(),
    )


def convolutions() -> Any:
    return stack(
        (21, 2), L.Conv1D(4, 3, padding="causal", dilation_rate=2, activation="relu"), L.Conv1D(3, 4, padding="same", strides=2),
        L.Conv1D(3, 2, padding="same", dilation_rate=3, use_bias=False), L.Conv1D(17, 3, strides=2, activation="tanh"), L.Flatten(),
    )


def separable() -> Any:
    return stack((8, 2), L.DepthwiseConv1D(3, depth_multiplier=2), L.SeparableConv1D(4, 2, padding="same"), L.Flatten())


def groups() -> Any:
    return stack((4, 4), L.Conv1D(6, 2, groups=2), L.Flatten())


def channels_first() -> Any:
    first = {"data_format": "channels_first"}
    return stack((2, 6), L.AveragePooling1D(2, **first), L.Flatten(**first))


def pooling() -> Any:
    return branches(
        (7, 2), L.MaxPooling1D(2), L.MaxPooling1D(3, 2, "same"), L.AveragePooling1D(3), L.AveragePooling1D(4, 2, "same"),
        L.GlobalMaxPooling1D(), L.GlobalAveragePooling1D(keepdims=True),
    )


def stacked() -> Any:
    return stack((5, 2), L.SimpleRNN(3, return_sequences=True), L.GRU(3, return_sequences=True), L.LSTM(4))


def recurrent_options() -> Any:
    return stack(
        (5, 2), L.GRU(3, reset_after=False, return_sequences=True, go_backwards=True),
        L.LSTM(3, activation="relu", recurrent_activation="hard_sigmoid", return_sequences=True), L.RNN(L.GRUCell(3, use_bias=False)),
    )


def bidirectional() -> Any:
    return stack(
        (5, 2), L.Bidirectional(L.LSTM(2, return_sequences=True)),
        L.Bidirectional(L.SimpleRNN(3, return_sequences=True), merge_mode="ave"), L.Bidirectional(L.GRU(3), merge_mode="sum"),
    )


def states() -> Any:
    x = keras.Input((5, 2))
    outputs, *state = L.LSTM(3, return_sequences=True, return_state=True)(x)
    return keras.Model(x, L.Dense(1, activation="sigmoid")(L.LSTM(3)(outputs, initial_state=state)))


def nested() -> Any:
    x = keras.Input((3,))
    inner = keras.Sequential([keras.Input((3,)), L.Dense(3, trainable=False), L.BatchNormalization(), L.Dense(3, activation="tanh")])
    middle = keras.Model(x, L.Add()([x, inner(inner(x))]))
    y = keras.Input((3,))
    return keras.Model(y, L.Dense(1, activation="sigmoid", name="risk")(middle(middle(y))))


def umlauts() -> Any:
    return keras.Sequential([keras.Input((3,)), L.Dense(1, activation="sigmoid", name="Störung")])


def shared_head() -> Any:
    x, y = keras.Input((3,)), keras.Input((3,))
    head = keras.Model(x, L.Dense(3, activation="tanh")(x))
    return keras.Sequential([keras.Input((3,)), keras.Model(y, head(head(y))), stack((3,))])


def embedding() -> Any:
    return stack((3,), L.Rescaling(1, 5), L.Embedding(12, 2), L.Flatten())


def any_length() -> Any:
    return stack((None, 2), L.Conv1D(3, 2), L.GRU(3))


def inferred_input() -> Any:
    model = keras.Sequential([L.Dense(3, activation="relu"), L.Dense(2)])
    model(random_inputs(4))
    return model


def two_inputs() -> Any:
    series, static = keras.Input((4, 2), name="series"), keras.Input((1,), name="age")
    joined = L.Concatenate()([L.LSTM(3)(series), static])
    return keras.Model([series, static], [L.Dense(1, name="life")(joined), L.Dense(1, activation="sigmoid", name="risk")(joined)])


def attention() -> Any:
    x = keras.Input((4, 2))
    y = L.LayerNormalization()(L.Dense(3)(x + L.MultiHeadAttention(2, 2)(x, x)))
    return keras.Model(x, L.Dense(1, activation="sigmoid")(L.GlobalAveragePooling1D()(y)))


def masked() -> Any:
    return stack((4, 2), L.Masking(), L.SimpleRNN(2))


def deep() -> Any:
    """Has enough layers for an HDF5 group whose B-tree has two levels."""
    return stack((2,), *(L.Dense(2) if i % 50 == 0 else L.Identity() for i in range(170)))


def subclassed() -> Any:
    class Own(keras.Model):
        def __init__(self) -> None:
            super().__init__()
            self.last = L.Dense(1, activation="sigmoid")

        def call(self, x: Any) -> Any:
            return self.last(x)

    x = keras.Input((2,))
    return keras.Model(x, Own()(x))


def namesake() -> Any:
    class Dense(L.Dense):
        def call(self, x: Any) -> Any:
            return 3 * super().call(x)

    return stack((2,), Dense(2))


def bare_namesake() -> Any:
    class Normalization(L.Layer):
        def call(self, x: Any) -> Any:
            return x / 3

    return stack((2,), Normalization())


def own_activation() -> Any:
    def hard_swish(x: Any) -> Any:
        return x * tf.nn.relu6(x + 1)

    return stack((2,), L.Dense(2, activation=hard_swish))


def diverged() -> Any:
    return stack((2,), L.Dense(2, activation="relu"))


def tensorflow_activations() -> Any:
    return branches((3,), *map(L.Activation, [tf.nn.swish, tf.nn.softmax, tf.nn.log_softmax, tf.math.log_sigmoid]))


def adapted_first() -> Any:
    """Has no Input, so Keras 2 saves no width."""
    normalization = L.Normalization()
    normalization.adapt(random_inputs(3))
    model = keras.Sequential([normalization, L.Dense(1, activation="sigmoid")])
    model(random_inputs(3))
    return model


def adapted_sequence() -> Any:
    normalization = L.Normalization()
    normalization.adapt(random_inputs(6, 3))
    model = keras.Sequential([normalization, L.Conv1D(2, 2), L.GlobalMaxPooling1D(), L.Dense(1, activation="sigmoid")])
    model(random_inputs(6, 3))
    return model


def thawed() -> Any:
    """Has a layer that is marked as trainable in a model that is not."""
    base = keras.Sequential([keras.Input((3,)), L.Dense(3, activation="tanh"), L.Dense(3)])
    base.trainable = False
    base.layers[1].trainable = True
    return stack((3,), base)


def thawed_deeply() -> Any:
    return stack((3,), keras.Sequential([keras.Input((3,)), thawed().layers[0], L.Dense(3)]))


def shared_inside() -> Any:
    x, shared = keras.Input((3,)), L.Dense(3, activation="tanh")
    inner = keras.Sequential([keras.Input((3,)), shared, L.Dense(3)])
    return keras.Model(x, L.Dense(1, activation="sigmoid")(shared(inner(x))))


def subscripts() -> Any:
    return branches((5, 3), lambda x: x[:, -1], lambda x: x[:, 1:-1:2, :2], lambda x: x[..., 1], lambda x: x[:, ::-1, None, 0])


def two_sigmoids() -> Any:
    return keras.Sequential([keras.Input((3,)), L.Dense(2, activation="sigmoid")])


def every_step() -> Any:
    return stack((2, 3))


def randomize(model: Any) -> None:
    random = np.random.default_rng(2)
    for weight in model.weights:
        if "variance" in weight.name or "gamma" in weight.name:
            weight.assign(random.uniform(0.5, 2, weight.shape))
        elif "count" not in weight.name:
            weight.assign(random.normal(size=weight.shape) / np.sqrt(np.prod(weight.shape[:-1]) if len(weight.shape) > 1 else 4))
    for layer in model.layers:
        if isinstance(layer, L.Normalization):
            layer.finalize_state()


def save(model: Any, file: Path) -> None:
    if file.suffix != ".onnx":
        model.save(file)
    elif VERSION == "3":
        model.export(file, format="onnx", verbose=False)
    else:
        importlib.import_module("tf2onnx").convert.from_keras(model, output_path=str(file))


def export(build: Callable[[], Any], extension: str) -> None:
    keras.backend.clear_session()
    model, file = build(), FOLDER / f"keras{VERSION}_{build.__name__}.{extension}"
    randomize(model)
    if build is diverged:
        model.weights[0].assign(model.weights[0] * np.nan)
    shape = (4, 3) if build is two_inputs else [dim or 6 for dim in model.inputs[0].shape[1:]]
    shape = {adapted_first: (3,), adapted_sequence: (6, 3)}.get(build, shape)
    inputs = random_inputs(*shape)
    outputs = model([inputs[:, :, :2], inputs[:, -1, 2:]])[1] if build is two_inputs else model(inputs)
    settings = {any_length: "events: 6", adapted_sequence: "events: 6", inferred_input: "logit: true", two_inputs: "output: risk"}.get(build, "")
    if build is inferred_input:
        outputs = tf.nn.softmax(outputs)
    if build is two_inputs and extension == "onnx" and VERSION == "3":
        settings = "output: Identity_1:0"
    if build is channels_first:
        inputs = inputs.transpose(0, 2, 1)
    save(model, file)
    refusals = {attention: "MultiHeadAttention, which is not supported", masked: "which is not supported", subclassed: "Own, which is not supported"}
    if extension == "onnx":
        refusals = {groups: "tf2onnx could not convert"} | ({normalizations: "lost the statistics"} if VERSION == "3" else {})
    refusals |= {two_sigmoids: "do not add up to 1", every_step: "not one prediction", namesake: "custom Dense"}
    refusals |= {bare_namesake: "custom Normalization", own_activation: "a function of your own", diverged: "weights are NaN"}
    if VERSION == "2":
        refusals |= {"h5": {thawed_deeply: "save it as .keras"}, "keras": {shared_inside: "save it as .h5"}}.get(extension, {})
    if build in refusals:
        record_refusal(file, refusals[build])
    else:
        record(file, inputs.tolist(), np.asarray(outputs)[:, -1], settings)


MODELS = (
    activations, activation_layers, normalizations, merges, operators, shapes, convolutions, separable, groups, channels_first, pooling, stacked,
    recurrent_options, bidirectional, states, nested, umlauts, shared_head, embedding, any_length, inferred_input, two_inputs,
    attention, masked, deep, subclassed, two_sigmoids, every_step, namesake, adapted_first, adapted_sequence, thawed, thawed_deeply,
    shared_inside, subscripts, bare_namesake, own_activation, diverged, tensorflow_activations,
)

# The models that test something particular to a format.
FORMATS = {
    deep: "h5", umlauts: "h5", channels_first: "h5", thawed: "h5", thawed_deeply: "h5", namesake: "keras", shared_inside: "keras",
    adapted_first: "h5 keras", adapted_sequence: "h5", subscripts: "h5 keras",
    bare_namesake: "h5", own_activation: "keras", diverged: "keras", tensorflow_activations: "keras",
}

if __name__ == "__main__":
    for builder in MODELS:
        for kind in FORMATS.get(builder, "h5 keras onnx").split():
            if builder.__name__ in (sys.argv[2:] or [builder.__name__]):
                try:
                    export(builder, kind)
                except Exception as error:  # the exporters cannot write everything
                    print(f"skipped {builder.__name__}.{kind}: {str(error)[:200]!r}")
