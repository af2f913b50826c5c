//! `tosa.custom`.

use crate::Result;
use crate::error::error;
use crate::jit::custom::Call;
use crate::jit::plan::planner::{Planner, Work};
use crate::jit::plan::site::Site;
use crate::jit::plan::view::{View, to_shape, to_sizes};
use crate::jit::program::Attribute;
use crate::types::{TensorType, sizes};

pub fn call(planner: &mut Planner, site: &Site) -> Result<Vec<View>> {
    let text = |name| match site.operation.attribute(name) {
        Some(Attribute::Text(text)) => text.as_str(),
        _ => "",
    };
    let function = planner.program.customs.get(text("domain_name"), text("operator_name"));
    let function = function.ok_or_else(|| error!(Unsupported, "there is no lowering for this op"))?.clone();
    let inputs = site.views()?.into_iter().map(|view| planner.dense(view)).collect::<Result<Vec<_>>>()?;
    let mut outputs = Vec::new();
    for result in &site.operation.results {
        let declared = planner.program.values[result.0].declared.as_ref();
        let fixed = declared
            .and_then(|own| Some((own.element_type(), own.shape().filter(|shape| sizes::is_static(shape))?)));
        let (element, shape) =
            fixed.ok_or_else(|| error!(Unsupported, "the sizes of its results must be known"))?;
        outputs.push(planner.allocate(element, &to_shape(shape))?);
    }
    let described = |views: &[View]| {
        let one =
            |view: &View| Ok((view.address(), TensorType::new(view.element, &to_sizes(&view.shape()))?));
        views.iter().map(one).collect::<Result<Vec<_>>>()
    };
    let call = Call {
        function,
        attributes: text("implementation_attrs").to_owned(),
        inputs: described(&inputs)?,
        outputs: described(&outputs)?,
        location: site.operation.location.clone(),
    };
    planner.push(
        Work::Call(call),
        None,
        &inputs.iter().collect::<Vec<_>>(),
        &outputs.iter().collect::<Vec<_>>(),
    );
    Ok(outputs)
}
