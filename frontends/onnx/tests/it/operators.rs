//! Every operator, against the outputs of onnxruntime or of ONNX's reference evaluator.
//!
//! Besides the operator's own attributes, a row can have these:
//!
//! | attribute | means |
//! |---|---|
//! | `version=N` | the model's opset, if not 23 |
//! | `peer=reference` | onnxruntime lacks the operator |
//! | `then=NAME` | a sequence goes on to this operator, with the last operand as its position |
//! | `from=NAME` | this operator makes a sequence of the first operand |
//! | `integer=1` | it is converted with `Options::integer` |

use melior_tosa::ElementType;
use prost::Message;

use crate::proto::{self, Attribute, Graph, Node, Opset};
use crate::support::{declaration, node, tensor, value};
use crate::table::{Role, Row, Table, Tensor};

const TABLE: Table = Table { text: include_str!("operators.txt"), write };

#[test]
fn every_operator_has_a_row() {
    TABLE.assert_covers(&onnx_to_tosa::operators());
}

#[test]
fn every_row_gives_the_expected_outputs() {
    TABLE.assert_right(|context, row, model| {
        let mut options = onnx_to_tosa::Options::default();
        options.integer = row.attributes.clone().take("integer").is_some();
        Ok(onnx_to_tosa::convert_bytes(context, model, "".as_ref(), &options)?.module)
    });
}

#[test]
#[ignore = "`make expected-values` runs it"]
fn renew_the_expected_outputs() -> anyhow::Result<()> {
    TABLE.renew("tests/it/operators.txt", "onnx")
}

/// The fields of a model that only the peers read. Joined messages are one.
#[derive(Message)]
struct Header {
    #[prost(int64, tag = "1")]
    format_version: i64,
    #[prost(string, tag = "2")]
    producer: String,
}

fn write(row: &Row) -> Vec<u8> {
    let mut attributes = row.attributes.clone();
    attributes.take("integer");
    let header = Header { format_version: 10, producer: attributes.take("peer").unwrap_or_default().into() };
    let version = attributes.take("version").map_or(23, |opset| opset.parse().unwrap());
    let (then, from) = (attributes.take("then"), attributes.take("from"));
    let (domain, operator) = row.operator.rsplit_once('.').unwrap_or(("", row.operator));
    let mut node = Node { domain: domain.into(), operator: operator.into(), ..Default::default() };
    node.attributes = attributes.0.iter().map(|&(name, text)| attribute(name, text)).collect();

    let mut graph = Graph::default();
    for (place, operand) in row.operands.iter().enumerate() {
        let name = operand.as_ref().map_or(String::new(), |_| format!("x{place}"));
        match operand {
            Some(input) if input.role == Role::Input => {
                graph.inputs.push(value(&name, input.element, &input.shape))
            }
            Some(constant) => graph.initializers.push(stored(&name, constant)),
            None => {}
        }
        node.inputs.push(name);
    }
    if operator == "If" {
        // Only its branches read the second operand.
        node.inputs.truncate(1);
    }
    for (place, result) in row.results.iter().enumerate() {
        node.outputs.push(format!("y{place}"));
        graph.outputs.push(declaration(&node.outputs[place], result.element, None));
    }
    if let Some(first) = from {
        graph.nodes.push(crate::support::node(first, &[&node.inputs[0]], "sequence"));
        node.inputs[0] = "sequence".into();
    }
    let last = then.map(|last| {
        let position = node.inputs.pop().unwrap();
        crate::support::node(
            last,
            &["sequence", &position],
            &std::mem::replace(&mut node.outputs[0], "sequence".into()),
        )
    });
    graph.nodes.extend([node].into_iter().chain(last));
    let mut opsets = vec![Opset { domain: String::new(), version }];
    opsets.extend((!domain.is_empty()).then(|| Opset { domain: domain.into(), version: 1 }));
    let model = proto::Model { graph: Some(graph), opsets, functions: Vec::new() };
    [header.encode_to_vec(), model.encode_to_vec()].concat()
}

fn stored(name: &str, constant: &Tensor) -> proto::Tensor {
    proto::Tensor { raw: Some(constant.bytes().into()), ..tensor(name, constant.element, &constant.shape) }
}

/// `1`, `0.5`, `1,2`, `0.5,`, `"text"`, a tensor such as `f32[2]`, or the name of a body.
fn attribute(name: &str, text: &'static str) -> Attribute {
    let mut attribute = Attribute { name: name.into(), ..Default::default() };
    let items = || text.split_terminator(',');
    attribute.kind = if let Some(quoted) = text.strip_prefix('"') {
        attribute.string = Some(quoted.trim_end_matches('"').into());
        3
    } else if text.contains('[') {
        attribute.tensor = Some(stored("", &Tensor::parse(text, 0)).into());
        4
    } else if text.starts_with(char::is_alphabetic) {
        attribute.graph = Some(body(text).into());
        5
    } else if text.contains(',') && text.contains('.') {
        attribute.floats = items().map(|item| item.parse().unwrap()).collect();
        6
    } else if text.contains(',') {
        attribute.ints = items().map(|item| item.parse().unwrap()).collect();
        7
    } else if text.contains('.') {
        attribute.float = text.parse().ok();
        1
    } else {
        attribute.int = text.parse().ok();
        2
    };
    attribute
}

fn body(name: &str) -> Graph {
    use ElementType::{Bool, F32, I64};
    let (inputs, nodes): (&[_], _) = match name {
        "negated" => (&[], vec![node("Neg", &["x1"], "negated")]),
        "squared" => (&[], vec![node("Mul", &["x1", "x1"], "squared")]),
        "doubling" => (
            &[("index", I64), ("goes_on", Bool), ("state", F32)],
            vec![
                node("Identity", &["goes_on"], "still_goes_on"),
                node("Add", &["state", "state"], "doubled"),
                node("Neg", &["state"], "kept"),
            ],
        ),
        "summing" => (
            &[("state", F32), ("item", F32)],
            vec![node("Add", &["state", "item"], "sum"), node("Mul", &["state", "item"], "kept")],
        ),
        _ => panic!("there is no body called {name}"),
    };
    let output = |node: &Node| {
        declaration(&node.outputs[0], if node.operator == "Identity" { Bool } else { F32 }, None)
    };
    let input = |&(name, element)| match element {
        F32 => declaration(name, element, None),
        _ => value(name, element, &[0; 0]),
    };
    let outputs = nodes.iter().map(output).collect();
    Graph { inputs: inputs.iter().map(input).collect(), outputs, nodes, ..Default::default() }
}
