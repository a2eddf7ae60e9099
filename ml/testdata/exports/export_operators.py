"""Spells out the ONNX operators and options that the other exports lack.

Each graph turns x into y, which a last layer weighs. onnxruntime gives the reference.
"""

import numpy as np
import onnx
import onnxruntime
from recording import FOLDER, random_inputs, record, record_refusal

TREES = """nodes_treeids = [0,0,0, 1,1,1, 2,2,2, 3,3,3, 4,4,4, 5,5,5], nodes_nodeids = [0,1,2, 0,1,2, 0,1,2, 0,1,2, 0,1,2, 0,1,2],
    nodes_modes = ["BRANCH_LEQ","LEAF","LEAF", "BRANCH_LT","LEAF","LEAF", "BRANCH_GTE","LEAF","LEAF",
                   "BRANCH_GT","LEAF","LEAF", "BRANCH_EQ","LEAF","LEAF", "BRANCH_NEQ","LEAF","LEAF"],
    nodes_featureids = [0,0,0, 0,0,0, 0,0,0, 0,0,0, 0,0,0, 0,0,0],
    nodes_values = [0.,0.,0., 0.,0.,0., 1.,0.,0., -1.,0.,0., 1.,0.,0., 0.,0.,0.],
    nodes_truenodeids = [1,0,0, 1,0,0, 1,0,0, 1,0,0, 1,0,0, 1,0,0], nodes_falsenodeids = [2,0,0, 2,0,0, 2,0,0, 2,0,0, 2,0,0, 2,0,0],
    n_targets = 6, target_treeids = [0,1,2,3,4,5], target_nodeids = [1,1,1,1,1,1], target_ids = [0,1,2,3,4,5],
    target_weights = [1.,1.,1.,1.,1.,1.]"""

# A column of whole numbers, of both zeros, and of NaN where x is below -1.
COLUMN = """tall = Constant<value_ints = [-1, 1]>() c = Reshape(x, tall) one = Constant<value_float = 1.>()
    sum = Add(c, one) root = Sqrt(sum) nothing = Sub(root, root) whole = Round(c) column = Sub(whole, nothing)"""

# name: (opset, shape of one example, nodes, local functions)
GRAPHS: dict[str, tuple[int, tuple[int, ...], str, str]] = {
    "branches": (17, (8,), f"""{COLUMN}
        a = ai.onnx.ml.TreeEnsembleRegressor<{TREES}>(column)
        b = ai.onnx.ml.TreeEnsembleRegressor<{TREES}, aggregate_function = "AVERAGE",
            nodes_missing_value_tracks_true = [1,0,0, 1,0,0, 1,0,0, 1,0,0, 1,0,0, 1,0,0]>(column)
        y = Concat<axis = 1>(a, b)""", ""),
    "tree_ensemble": (21, (8,), f"""{COLUMN}
        y = ai.onnx.ml.TreeEnsemble<n_targets = 2, aggregate_function = 1, tree_roots = [0, 2],
            nodes_featureids = [0, 0, 0], nodes_modes = uint8[3] {{0, 6, 3}}, nodes_splits = float[3] {{-1, 0, 0}},
            membership_values = float[3] {{0, 2, nan}}, nodes_missing_value_tracks_true = [1, 0, 0],
            nodes_truenodeids = [0, 1, 3], nodes_trueleafs = [1, 1, 1], nodes_falsenodeids = [1, 2, 4], nodes_falseleafs = [0, 1, 1],
            leaf_targetids = [0, 0, 1, 1, 0], leaf_weights = float[5] {{1, 2, 3, -1, 0.5}}>(column)""", ""),
    "categories": (17, (3,), """
        i = Cast<to = 7>(x)
        word = ai.onnx.ml.CategoryMapper<cats_int64s = [0, 1], cats_strings = ["off", "on"], default_string = "?">(i)
        a = ai.onnx.ml.LabelEncoder<keys_strings = ["on", "?"], values_floats = [2., 3.], default_float = 0.5>(word)
        depth = Constant<value_int = 2>() levels = Constant<value_floats = [0.25, 1.]>()
        hot = OneHot<axis = 1>(i, depth, levels) b = Flatten(hot)
        r = CastLike(i, x) c = ai.onnx.ml.Imputer<imputed_value_floats = [4., 5., 6.], replaced_value_float = 1.>(r)
        y = ai.onnx.ml.FeatureVectorizer<inputdimensions = [3, 6, 3]>(a, b, c)""", ""),
    "sequences": (17, (3, 2), """
        parts = SplitToSequence<axis = 1, keepdims = 0>(x) count = SequenceLength(parts) empty = SequenceEmpty()
        yes = Constant<value = bool {1}>() front = Constant<value_int = 0>()
        turned = Loop(count, yes, empty) <body = b (int64 i, bool go, seq(float[1, 2]) list) => (bool on, seq(float[1, 2]) more) {
            on = Identity(go) part = SequenceAt(parts, i) more = SequenceInsert(list, part, front) }>
        z = ConcatFromSequence<axis = 1, new_axis = 1>(turned) size = Size(x) small = Less(size, count)
        y = If(small) <then_branch = t () => (float[1, 3, 2] r) { r = Neg(z) }, else_branch = e () => (float[1, 3, 2] s) { s = Atan(z) }>""", ""),
    "products": (17, (3, 2), """
        w = Constant<value = float[2, 2, 2] {1, -2, 3, 0.5, -1, 2, 0.25, 1}>() v = Constant<value = float[2, 3] {1, 2, 3, -1, 0, 1}>()
        heads = Einsum<equation = "abc,cde->adbe">(x, w) scores = Einsum<equation = "adbe,adfe->afdb">(heads, heads)
        low = Trilu<upper = 0>(scores) soft = Softsign(low) a = Flatten(soft) left = MatMul(v, x) b = Flatten(left)
        left_2d = Squeeze(left) m = Squeeze(x) g = Gemm<transA = 1, transB = 1, alpha = 0.5, beta = 2.>(m, v, left_2d) c = Flatten<axis = 0>(g)
        y = Concat<axis = 1>(a, b, c)""", ""),
    "norms": (23, (4, 2), """
        s = Constant<value_floats = [1., 2., 3., 4.]>() t = Constant<value_floats = [0.5, 2.]>()
        a = GroupNormalization<num_groups = 2>(x, s, s) b = RMSNormalization(x, t) c = Softsign(x)
        d = Mean(a, b, c) e = Tan(c) y = Add(d, e)""", ""),
    "attention": (23, (3, 4), """
        t = Tanh(x) a = Attention<q_num_heads = 2, kv_num_heads = 2, is_causal = 1>(x, t, x)
        heads = Constant<value_ints = [1, 2, 3, 2]>() h = Reshape(a, heads) allowed = Constant<value = bool[3, 3] {1, 0, 1, 0, 1, 1, 1, 1, 0}>()
        b = Attention<scale = 0.25>(h, h, h, allowed) bias = Cast<to = 1>(allowed) y = Attention(b, h, h, bias)""", ""),
    "windows": (19, (7, 2), """
        t = Transpose<perm = [0, 2, 1]>(x) k = Constant<value = float[1, 2, 2] {1, -2, 0.5, 1}>() p = Constant<value_ints = [0, 0, 2, 0, 0, -1]>()
        a = Conv<auto_pad = "SAME_LOWER">(t, k) b = AveragePool<kernel_shape = [4], auto_pad = "SAME_UPPER">(t)
        c = AveragePool<kernel_shape = [3], strides = [2], pads = [1, 0], ceil_mode = 1, count_include_pad = 1>(a)
        d = GlobalMaxPool(b) e = Pad(a, p) f = Transpose<perm = [0, 2, 1]>(d) y = Concat<axis = 2>(a, c, e, f)""", ""),
    "old_opset": (9, (3, 2), """
        s = Softmax(x) p = Pad<pads = [0, 1, 0, 0, 0, 1], value = 0.5>(s) c = Clip<min = 0.1, max = 0.4>(p)
        a, b = Split<axis = 1, split = [1, 3]>(c) r = ReduceL1<axes = [1]>(b) m = Slice<starts = [1], ends = [2], axes = [1]>(b)
        l = LpNormalization<p = 1, axis = 2>(m) y = Sum(a, r, l)""", ""),
    "half_precision": (17, (3,), """
        w = Constant<value = float16[3] {15360, 49280, 1000}>() f = Cast<to = 1>(w) y = Mul(x, f)""", ""),
    "functions": (18, (3,), "a = local.Leak<slope = 0.5>(x) y = local.Leak(a)", """
        <domain: "local", opset_import: ["" : 18]> Leak <slope: float = 0.25> (v) => (w) { w = LeakyRelu<alpha: float = @slope>(v) }"""),
}

# name: (nodes, words of the refusal)
REFUSED = {
    "endless_loop": ("""yes = Constant<value = bool {1}>()
        y = Loop("", yes, x) <body = b (int64 i, bool go, float[1, 1] v) => (bool on, float[1, 1] w) { on = Identity(go) w = Identity(v) }>""",
        "too large"),
    "circular_tree": (f"y = ai.onnx.ml.TreeEnsembleRegressor<{TREES}>(x)".replace('"LEAF"', '"BRANCH_LT"', 1), "runs in a circle"),
    "long_codes": ("i = Cast<to = 7>(x) y = ai.onnx.ml.OneHotEncoder<cats_int64s = [20240101, 20240102]>(i)", "cannot be told apart"),
    "varying_shape": ("i = Cast<to = 7>(x) y = Reshape(x, i)", "depends on the input's values"),
    "quantized": ("y, scale, zero = DynamicQuantizeLinear(x)", "quantized models are not supported"),
}


def build(opset: int, shape: tuple[int | str, ...], nodes: str, functions: str) -> onnx.ModelProto:
    return onnx.parser.parse_model(f"""
        <ir_version: 10, opset_import: ["" : {opset}, "ai.onnx.ml" : {5 if opset > 20 else 3}, "local" : 1]>
        operators (float[{", ".join(map(str, (1, *shape)))}] x) => (float[1, N] row) {{ {nodes} row = Flatten<axis = 0>(y) }} {functions}""")


def predict(model: onnx.ModelProto, x: np.ndarray) -> np.ndarray:
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": x[None]})[0]


def export(name: str, model: onnx.ModelProto, inputs: np.ndarray) -> None:
    width = predict(model, inputs[0]).size
    weights = np.random.default_rng(5).normal(size=(width, 1)).astype(np.float32)
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "weights"))
    model.graph.node.append(onnx.helper.make_node("MatMul", ["row", "weights"], ["result"]))
    model.graph.output[0].CopyFrom(onnx.helper.make_tensor_value_info("result", onnx.TensorProto.FLOAT, [1, 1]))
    file = FOLDER / f"operators_{name}.onnx"
    onnx.save(model, file)
    record(file, inputs.tolist(), [predict(model, x) for x in inputs], "raw: true")


if __name__ == "__main__":
    for graph_name, graph in GRAPHS.items():
        export(graph_name, build(*graph), random_inputs(*graph[1]))
    export("open_width", build(17, ("features",), "y = ReduceMin<axes = [1]>(x)", ""), random_inputs(3))
    for graph_name, (refused, words) in REFUSED.items():
        onnx.save(build(17, (1,), refused, ""), path := FOLDER / f"operators_{graph_name}.onnx")
        record_refusal(path, words)
