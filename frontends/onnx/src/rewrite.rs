//! Changes to a graph's nodes before they are converted, so that fewer forms are left.

use crate::proto::{self, Attribute, Node};

/// onnxruntime's operators that are a standard one between quantized values.
pub const QUANTIZED_BY_ONNXRUNTIME: [&str; 9] = [
    "QGemm",
    "QLinearAdd",
    "QLinearAveragePool",
    "QLinearConcat",
    "QLinearGlobalAveragePool",
    "QLinearLeakyRelu",
    "QLinearMul",
    "QLinearSigmoid",
    "QLinearSoftmax",
];
pub const ONNXRUNTIME: &str = "com.microsoft";

/// The attribute by which a spelt-out softmax follows another opset than its model.
pub const OWN_OPSET: &str = "\0opset";

/// Large weights are also written as nodes, and are then treated as the others are.
pub fn hoist_constants(graph: &mut proto::Graph) {
    graph.nodes.retain_mut(|node| {
        let is_constant =
            node.operator == "Constant" && proto::is_standard(&node.domain) && node.inputs.is_empty();
        let ([attribute], [output], true) = (&mut node.attributes[..], &node.outputs[..], is_constant) else {
            return true;
        };
        let Some(tensor) = attribute.tensor.take_if(|_| attribute.name == "value") else { return true };
        graph.initializers.push(proto::Tensor { name: output.clone(), ..*tensor });
        false
    });
}

/// Spells quantized operators out as `DequantizeLinear`, the plain operator and `QuantizeLinear`.
/// ONNX's own have an exact form, so they are spelt out only if `all`.
pub fn spell_out_quantized(nodes: &mut Vec<Node>, all: bool) {
    for mut node in std::mem::take(nodes) {
        for graph in node.attributes.iter_mut().filter_map(|attribute| attribute.graph.as_mut()) {
            spell_out_quantized(&mut graph.nodes, all);
        }
        let is_own = proto::is_standard(&node.domain)
            && matches!(node.operator.as_str(), "QLinearConv" | "QLinearMatMul");
        let is_foreign =
            node.domain == ONNXRUNTIME && QUANTIZED_BY_ONNXRUNTIME.contains(&node.operator.as_str());
        if node.outputs.len() == 1 && (is_foreign || is_own && all) {
            Speller { original: node, nodes }.spell();
        } else {
            if node.domain == ONNXRUNTIME
                && matches!(node.operator.as_str(), "QuantizeLinear" | "DequantizeLinear")
            {
                node.domain.clear();
            }
            nodes.push(node);
        }
    }
}

struct Speller<'a> {
    original: Node,
    nodes: &'a mut Vec<Node>,
}

impl Speller<'_> {
    fn input(&self, index: usize) -> String {
        self.original.inputs.get(index).cloned().unwrap_or_default()
    }

    fn add(&mut self, operator: &str, inputs: Vec<String>, attributes: Vec<Attribute>) -> String {
        let output = format!("{}\0{}", self.original.outputs[0], self.nodes.len());
        let name =
            if self.original.name.is_empty() { &self.original.outputs[0] } else { &self.original.name }
                .clone();
        let outputs = vec![output.clone()];
        self.nodes.push(Node {
            operator: operator.to_owned(),
            name,
            inputs,
            outputs,
            attributes,
            ..Node::default()
        });
        output
    }

    /// The integers at input `first`, with the scale and the zero point after them.
    fn real(&mut self, first: usize, axis: i64) -> String {
        self.add(
            "DequantizeLinear",
            (first..first + 3).map(|index| self.input(index)).collect(),
            vec![integer("axis", axis)],
        )
    }

    fn transposed(&mut self, input: String, order: impl Iterator<Item = i64>) -> String {
        let perm = Attribute { name: "perm".to_owned(), ints: order.collect(), ..Attribute::default() };
        self.add("Transpose", vec![input], vec![perm])
    }

    fn bias(&mut self, index: usize) -> String {
        if self.input(index).is_empty() {
            return String::new();
        }
        let scale = self.add("Mul", vec![self.input(1), self.input(4)], Vec::new());
        // A product, since the bias may be broadcast against the scales, or they against it.
        let floats = self.add("CastLike", vec![self.input(index), scale.clone()], Vec::new());
        self.add("Mul", vec![floats, scale], Vec::new())
    }

    fn spell(mut self) {
        let mut attributes = std::mem::take(&mut self.original.attributes);
        let is_channels_last = attributes.iter().any(|own| own.name == "channels_last" && own.int() != 0);
        attributes.retain(|attribute| attribute.name != "channels_last");
        for attribute in attributes.iter_mut().filter(|attribute| attribute.name == "opset") {
            attribute.name = OWN_OPSET.to_owned();
        }
        let operator =
            self.original.operator.trim_start_matches("QLinear").trim_start_matches('Q').to_owned();
        let find = |name: &str| attributes.iter().find(|attribute| attribute.name == name);
        let (mut inputs, output_scale) = match operator.as_str() {
            "Conv" => (vec![self.real(0, 1), self.real(3, 0), self.bias(8)], 6),
            "MatMul" => (vec![self.real(0, -2), self.real(3, -1)], 6),
            "Gemm" => {
                let channels = i64::from(find("transB").is_none_or(|transposed| transposed.int() == 0));
                let beta = find("alpha").map(|alpha| Attribute {
                    name: "beta".to_owned(),
                    float: alpha.float,
                    ..Attribute::default()
                });
                attributes.extend(beta);
                (vec![self.real(0, 1), self.real(3, channels), self.bias(6)], 7)
            }
            "Add" | "Mul" => (vec![self.real(0, 1), self.real(3, 1)], 6),
            "Concat" => {
                ((2..self.original.inputs.len()).step_by(3).map(|first| self.real(first, 1)).collect(), 0)
            }
            "Softmax" if find("axis").is_none() => {
                // onnxruntime takes the last axis, even for an opset whose default is 1.
                attributes.push(integer("axis", -1));
                (vec![self.real(0, 1)], 3)
            }
            _ => (vec![self.real(0, 1)], 3),
        };
        // Without a window, the input is taken to be an image. `Transpose` refuses any other rank.
        let kernel = attributes.iter().find(|attribute| attribute.name == "kernel_shape");
        let rank = kernel.map_or(4, |kernel| kernel.ints.len() as i64 + 2);
        if is_channels_last && let Some(first) = inputs.first_mut() {
            *first = self.transposed(first.clone(), [0, rank - 1].into_iter().chain(1..rank - 1));
        }
        let mut result = self.add(&operator, inputs, attributes);
        if is_channels_last {
            result = self.transposed(result, [0].into_iter().chain(2..rank).chain([1]));
        }
        if !self.input(output_scale).is_empty() {
            let mut zero_point = self.input(output_scale + 1);
            if zero_point.is_empty() {
                // The result has the type of the input, and not `QuantizeLinear`'s default.
                let zero = self.add("Constant", Vec::new(), vec![integer("value_int", 0)]);
                zero_point = self.add("CastLike", vec![zero, self.input(0)], Vec::new());
            }
            self.add("QuantizeLinear", vec![result, self.input(output_scale), zero_point], Vec::new());
        }
        if let Some(last) = self.nodes.last_mut() {
            last.outputs = self.original.outputs;
        }
    }
}

fn integer(name: &str, value: i64) -> Attribute {
    Attribute { name: name.to_owned(), int: Some(value), ..Attribute::default() }
}
