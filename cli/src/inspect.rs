//! `tosa inspect`.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, Write};

use anyhow::Result;
use melior_tosa::melior::ir::operation::{OperationLike, WalkOrder, WalkResult};
use melior_tosa::melior::ir::{Module, ValueLike};
use melior_tosa::ops::TosaOperationRef;
use melior_tosa::types::{DYNAMIC, TensorType};
use melior_tosa::{ErrorKind, Port, Signature};
use serde_json::json;

use crate::check::{self, TargetFlags};
use crate::model::{self, Model};

/// One missing extension can make hundreds, which would push all else off the screen.
const MOST_VIOLATIONS_SHOWN: usize = 5;

/// Prints a module's inputs, outputs, ops and weights, the target that it needs, and its violations.
#[derive(clap::Parser)]
pub struct Inspect {
    #[command(flatten)]
    model: Model,
    #[command(flatten)]
    target: TargetFlags,
    /// Prints only the inputs and outputs, as JSON: each one's name, type, shape, scale and zero point.
    #[arg(long)]
    json: bool,
}

impl Inspect {
    pub fn execute(self) -> Result<()> {
        let context = melior_tosa::context();
        let module = self.model.load(&context)?;
        let out = &mut io::stdout();
        if self.json {
            return Ok(writeln!(out, "{:#}", as_json(&model::entry(&module)?))?);
        }
        write_signatures(out, &module)?;
        write_contents(out, &module)?;
        let target = self.target.to_target();
        if let Ok(needs) = check::needs(&module, &target) {
            writeln!(out, "{needs}")?;
        }
        writeln!(out, "checked for: {target}")?;
        match target.validate(&module) {
            Ok(()) => writeln!(out, "violations: 0")?,
            Err(error) if error.kind() == ErrorKind::Target => {
                writeln!(out, "violations: {}", error.diagnostics().len())?;
                for violation in error.diagnostics().iter().take(MOST_VIOLATIONS_SHOWN) {
                    writeln!(out, "  {violation}")?;
                }
                if error.diagnostics().len() > MOST_VIOLATIONS_SHOWN {
                    writeln!(out, "  `tosa check` lists the rest")?;
                }
            }
            Err(error) => writeln!(out, "violations: the module is not valid TOSA\n  {error}")?,
        }
        Ok(())
    }
}

fn as_json(signature: &Signature) -> serde_json::Value {
    let described = |port: &Port| {
        let (r#type, quantization) = (port.tensor_type(), port.quantization());
        let size = |(axis, &size): (usize, &i64)| {
            if size == DYNAMIC { json!(port.size_name(axis)) } else { json!(size) }
        };
        json!({
            "name": port.name(),
            "alias": port.alias(),
            "type": r#type.element_type().to_string(),
            "shape": r#type.shape().map(|shape| shape.iter().enumerate().map(size).collect::<Vec<_>>()),
            "scale": quantization.map(|own| own.scale()),
            "zero_point": quantization.map(|own| own.zero_point()),
        })
    };
    let [inputs, outputs] = [signature.inputs(), signature.outputs()]
        .map(|ports| ports.iter().map(described).collect::<Vec<_>>());
    json!({"function": signature.name(), "inputs": inputs, "outputs": outputs})
}

fn write_signatures(out: &mut impl Write, module: &Module) -> io::Result<()> {
    let signatures = match Signature::all(module) {
        Ok(signatures) => signatures,
        Err(error) => return writeln!(out, "inputs and outputs: {error}"),
    };
    for signature in signatures {
        for (side, ports) in [("inputs", signature.inputs()), ("outputs", signature.outputs())] {
            writeln!(out, "{side} of {:?}", signature.name())?;
            for (index, port) in ports.iter().enumerate() {
                let name = port.name().map(|name| format!("{name:?}  ")).unwrap_or_default();
                let mut details = String::new();
                if let Some(shape) = port.tensor_type().shape()
                    && (0..shape.len()).any(|axis| port.size_name(axis).is_some())
                {
                    let size = |axis: usize| match (port.size_name(axis), shape[axis]) {
                        (Some(name), _) => format!("{name:?}"),
                        (_, DYNAMIC) => "?".to_owned(),
                        (_, size) => size.to_string(),
                    };
                    details += &format!("  [{}]", (0..shape.len()).map(size).collect::<Vec<_>>().join(", "));
                }
                if let Some(quantization) = port.quantization() {
                    let origin = if port.stands_for_floats() { ", a float in the model" } else { "" };
                    details += &format!("  {quantization}{origin}");
                }
                if let Some(alias) = port.alias() {
                    details += &format!("  also called {alias:?}");
                }
                writeln!(out, "{index:>12}  {name}{}{details}", port.tensor_type())?;
            }
        }
    }
    Ok(())
}

fn write_contents(out: &mut impl Write, module: &Module) -> io::Result<()> {
    let mut counts = BTreeMap::<_, u64>::new();
    let mut weights = BTreeMap::<_, (u64, u64)>::new();
    module.as_operation().walk(WalkOrder::PreOrder, |operation| {
        let Some(view) = TosaOperationRef::new(operation) else { return WalkResult::Advance };
        *counts.entry(view.name().to_owned()).or_default() += 1;
        if let TosaOperationRef::Const(constant) = view
            && let Ok(r#type) = constant.output().and_then(|output| TensorType::try_from(output.r#type()))
        {
            let elements = r#type.shape().unwrap_or_default().iter().product::<i64>() as u64;
            let bytes = (elements * u64::from(r#type.element_type().bits())).div_ceil(8);
            let (count, total) = weights.entry(r#type.to_string()).or_default();
            (*count, *total) = (*count + 1, *total + bytes);
        }
        WalkResult::Advance
    });
    writeln!(out, "ops")?;
    for (name, count) in &counts {
        writeln!(out, "{count:>12}  {name}")?;
    }
    let mut weights = Vec::from_iter(weights);
    weights.sort_by_key(|&(_, (_, bytes))| Reverse(bytes));
    writeln!(out, "weights: {} bytes", weights.iter().map(|(_, (_, bytes))| bytes).sum::<u64>())?;
    for (r#type, (count, bytes)) in &weights {
        writeln!(out, "{bytes:>12}  {count} x {type}")?;
    }
    Ok(())
}
